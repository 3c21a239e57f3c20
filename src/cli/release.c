#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/cli.h"
#include "formats/json_text.h"
#include "gate/quarantine.h"
#include "host/places.h"
#include "record/pause.h"
#include "secrets/secrets.h"

struct release {
    const char *json, *unpack, *job;
    struct state state;
    struct plan plan;
    char *source, *destination;
    struct manifest inputs;
    struct gate_order order;
    struct gate_result result;
};

static bool concerns_outputs(const struct request_flag *flag)
{
    static const char *const names[] = { "--profile", "--keep", "--require", "--allow-output" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strcmp(flag->name, names[i]) == 0)
            return true;
    return starts_with(flag->name, "--max-");
}

static int open_destination(struct release *release, const char *given, struct error *err)
{
    release->order.destination = release->destination = place_resolve(given, err);
    if (!release->destination)
        return -1;
    if (release->source && strcmp(release->source, release->destination) == 0)
        return error_set(err, "%s is both source and destination; release into another folder",
                         given);
    release->order.destination_fd = gate_open_destination(release->destination, err);
    return release->order.destination_fd < 0 ? -1 : 0;
}

static int list_source(struct release *release, char **operands, struct error *err)
{
    struct gate_order *order = &release->order;
    struct stat status;
    if (!(release->source = place_resolve(operands[0], err)))
        return -1;
    AUTO_CLOSE int fd = open_canonical(release->source, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "read %s", operands[0]);
    if (release->unpack && !S_ISREG(status.st_mode))
        return error_set(err, "--unpack needs an archive, and %s is no file", operands[0]);
    if (open_destination(release, operands[1], err) < 0)
        return -1;
    if (release->unpack) {
        AUTO_CLOSE int archive = open(fd_path(fd).text, O_RDONLY | O_CLOEXEC);
        return archive < 0
                   ? error_errno(err, "read %s", operands[0])
                   : gate_unpack(order, path_name(release->source), archive, &release->result, err);
    }
    AUTO_FREE char *parent = path_parent(release->source);
    order->only = S_ISDIR(status.st_mode) ? NULL : path_name(release->source);
    order->source_fd = order->only ? open_canonical(parent, O_PATH | O_DIRECTORY) : take_fd(&fd);
    return gate_collect(order, &release->result, err);
}

static int list_quarantine(struct release *release, const char *destination, struct error *err)
{
    struct gate_order *order = &release->order;
    order->source = SOURCE_PACK;
    order->inputs = &release->inputs;
    if (release->plan.outputs.keep.count)
        return error_set(
            err, "--job tries all that waits; choose with --allow-output KIND:GLOB, not --keep");
    order->source_fd = quarantine_open(&release->state, release->job, &release->result.outputs,
                                       &release->inputs, err);
    if (order->source_fd < 0)
        return -1;
    VECTOR_EACH (output, &release->result.outputs)
        gate_admit(order->rules, &release->result, output);
    return open_destination(release, destination, err);
}

static int list_outputs(struct release *release, const struct request *request,
                        const struct strings *operands, struct error *err)
{
    if (operands->count != (release->job ? 1U : 2U) || (release->job && release->unpack))
        return error_set(err,
                         "cordon release takes SRC DEST, --unpack ARCHIVE DEST, or --job ID DEST");
    if (state_open(&release->state, err) < 0 ||
        pause_refuse(&release->state, "the release", err) < 0 ||
        request_plan_outputs(request, &release->plan, err) < 0)
        return -1;
    return release->job ? list_quarantine(release, operands->items[0], err)
                        : list_source(release, operands->items, err);
}

static void note_release(const struct release *release)
{
    json_int_t counts[2] = { 0 };
    VECTOR_EACH (output, &release->result.outputs)
        counts[output->verdict == OUTPUT_RELEASED] += !S_ISDIR(output->mode);
    AUTO_FREE char *source = secret_mask(release->job ? release->job : release->source),
                   *destination = secret_mask(release->destination);
    note_action(&release->state, "release",
                json_pack("{so so sI sI}", release->job ? "job" : "source", json_text(source),
                          "destination", json_text(destination), "released", counts[1], "held",
                          counts[0]));
}

/* What did happen is reported even when noting it failed. */
static int release_and_report(struct release *release)
{
    struct gate_result *result = &release->result;
    struct error err;
    bool failed = gate_release(&release->order, result, &err) < 0 ||
                  (release->job && quarantine_update(&release->state, release->job,
                                                     &result->outputs, &release->inputs, &err) < 0);
    gate_summarize(result, &say_notifier);
    note_release(release);
    if (release->json)
        print_json(json_pack("{ss so so}", "schema", "cordon.release/1", "outputs",
                             outputs_json(&result->outputs), "missing",
                             json_texts(&result->missing)));
    if (failed)
        return fail(&err, EXIT_USAGE);
    if (gate_failed_any(result))
        return EXIT_USAGE;
    return gate_held_any(result) || result->missing.count ? EXIT_NO : EXIT_YES;
}

static void release_free(struct release *release)
{
    gate_result_free(&release->result);
    manifest_free(&release->inputs);
    close_fd(&release->order.source_fd);
    close_fd(&release->order.destination_fd);
    free(release->source);
    free(release->destination);
    plan_free(&release->plan);
    state_close(&release->state);
}

int command_release(char **argv)
{
    struct release release = { .state = { .fd = -1 } };
    release.order = (struct gate_order){ .source_fd = -1,
                                         .rules = &release.plan.outputs,
                                         .destination_fd = -1,
                                         .state = &release.state,
                                         .cancel_fd = -1,
                                         .show_progress = progress_bar() };
    const struct flag flags[] = {
        { "--unpack", NULL, "SRC is an archive: release its members.", &release.unpack },
        { "--job", "ID", "In place of SRC: what that job has in quarantine.", &release.job },
        { "--json", NULL, "Print each output with its verdict and findings.", &release.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "release",
        .operands = "SRC DEST",
        .summary = "Copy a folder or a file into DEST, holding back what is dangerous.",
        .example = "cordon release downloads checked --allow-output executable:bin/tool",
        .flags = flags,
        .request = request_new(),
        .takes = concerns_outputs,
        .least_operands = 1,
        .most_operands = 2,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    int status;
    if (cli_read(&line, argv, &operands, &status))
        status = list_outputs(&release, line.request, &operands, &err) < 0
                     ? fail(&err, EXIT_USAGE)
                     : release_and_report(&release);
    request_free(line.request);
    release_free(&release);
    return status;
}
