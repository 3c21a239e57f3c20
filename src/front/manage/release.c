#include "front/manage/release.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "api/pause.h"
#include "api/sandbox.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/gate/quarantine.h"
#include "supervisor/plan/draft.h"

void release_start(struct release *release, const char *action)
{
    *release = (struct release){ action, .state.fd = -1, .folder = getcwd(NULL, 0),
                                 .waiting = NO_CHANGE_SET };
    release->order = (struct gate_order){ .source_fd = -1,
                                          .rules = &release->plan.outputs,
                                          .destination_fd = -1,
                                          .state = &release->state,
                                          .folder = release->folder,
                                          .notifier = &say_notifier,
                                          .cancel_fd = -1 };
}

int release_prepare(struct release *release, const struct request *request, struct error *err)
{
    if (state_open(&release->state, err) < 0)
        return -1;
    mend_state(&release->state);
    if (pause_refuse(&release->state, "the release", err) < 0 ||
        change_store_check(&release->state, false, err) < 0)
        return -1;
    draft_start(&release->flags);
    if (request_apply(request, &release->flags, err) < 0)
        return -1;
    return request_plan_outputs(request, &release->plan, err);
}

int release_open_destination(struct release *release, const char *given, struct error *err)
{
    release->order.destination = release->destination = place_resolve(given, err);
    if (!release->destination)
        return -1;
    if (release->source && strcmp(release->source, release->destination) == 0)
        return error_set(err, "%s is both source and destination; release into another folder",
                         given);
    release->order.destination_fd = place_open_destination(release->destination, err);
    return release->order.destination_fd < 0 ? -1 : 0;
}

static int list_source(struct release *release, char **operands, bool unpack, struct error *err)
{
    struct gate_order *order = &release->order;
    struct stat status;
    if (!(release->source = place_resolve(operands[0], err)))
        return -1;
    AUTO_CLOSE int fd = open_canonical(release->source, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "read %s", operands[0]);
    if (unpack && !S_ISREG(status.st_mode))
        return error_set(err, "--unpack needs an archive, and %s is no file", operands[0]);
    if (release_open_destination(release, operands[1], err) < 0)
        return -1;
    if (unpack) {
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

/* The set is released under the budget that its job had, if that was larger. */
static void widen_budget(struct release *release)
{
    const struct change_set *set = &release->waiting;
    const uint64_t of_job[] = { set->max_size, set->max_entries, set->max_depth };
    for (size_t part = 0; part < ARRAY_LEN(of_job); part++) {
        uint64_t *value = budget_part(&release->plan.outputs, part);
        if (!*budget_part(&release->flags.outputs, part))
            *value = MAX(*value, of_job[part]);
    }
}

/* A signal ends a release that is to be whole where it can still be taken back at once. */
int release_list_waiting(struct release *release, const char *destination, bool whole,
                         struct error *err)
{
    const struct change_set *set = &release->waiting;
    struct gate_order *order = &release->order;
    if (release_open_destination(release, destination, err) < 0)
        return -1;
    order->in_place = set->in_place && strcmp(set->destination, release->destination) == 0;
    order->way = whole || order->in_place ? WAY_WHOLE : WAY_FILE_BY_FILE;
    if (order->way == WAY_WHOLE && (order->cancel_fd = signals_open(err)) < 0)
        return -1;
    widen_budget(release);
    quarantine_list(set, &release->plan.exclude, order, &release->result);
    return 0;
}

static int list_job(struct release *release, const char *job, const char *destination,
                    struct error *err)
{
    struct chosen_sets chosen;
    if (release->plan.outputs.keep.count)
        return error_set(
            err, "--job tries all that waits; choose with --allow-output KIND:GLOB, not --keep");
    if (choose_sets(&release->state, job, false, &chosen, err) < 0)
        return -1;
    if (!*chosen.waiting.text)
        return error_set(err, "nothing of job %s waits; see cordon changes", chosen.job.text);
    if (change_set_open(&release->state, STORE_WAITING, chosen.waiting.text, true,
                        &release->waiting, err) < 0)
        return -1;
    strings_free(&release->plan.exclude);
    return release_list_waiting(release, destination, false, err);
}

static void note_release(const struct release *release)
{
    const char *job = release->order.job_id;
    json_int_t counts[2] = { 0 };
    VECTOR_EACH (output, &release->result.outputs)
        counts[output->verdict == OUTPUT_RELEASED] += !S_ISDIR(output->mode);
    AUTO_FREE char *source = secret_mask(job ? job : release->source),
                   *destination = secret_mask(release->destination);
    note_action(&release->state, release->action,
                json_pack("{so so sI sI}", job ? "job" : "source", json_text(source), "destination",
                          json_text(destination), "released", counts[1], "held", counts[0]));
}

/* A copy of a set in place, made in another folder, leaves it waiting for its own. What did happen
 * is reported even when noting it failed. */
int release_and_report(struct release *release)
{
    struct gate_result *result = &release->result;
    struct change_set *waiting = &release->waiting;
    struct error err, later;
    bool failed = gate_release(&release->order, result, &err) < 0;
    if (*waiting->id.text && waiting->in_place == release->order.in_place)
        failed |= quarantine_update(waiting, result, failed ? &later : &err) < 0;
    gate_summarize(result, &say_notifier);
    note_release(release);
    if (release->json)
        print_json(json_pack("{ss so so so so}", "schema", "cordon.release/1", "outputs",
                             outputs_json(&result->outputs), "removals",
                             outputs_json(&result->removals), "missing",
                             json_texts(&result->missing), "changes", gate_changes_json(result)));
    if (failed)
        return fail(&err, EXIT_USAGE);
    if (gate_failed_any(result) && result->trouble.number != EBUSY)
        return EXIT_USAGE;
    return gate_held_any(result) || result->missing.count ? EXIT_NO : EXIT_YES;
}

void release_free(struct release *release)
{
    gate_result_free(&release->result);
    if (release->order.source_fd != release->waiting.data_fd)
        close_fd(&release->order.source_fd);
    change_set_free(&release->waiting);
    close_fd(&release->order.destination_fd);
    close_fd(&release->order.cancel_fd);
    free(release->source);
    free(release->destination);
    free(release->folder);
    plan_free(&release->plan);
    plan_free(&release->flags);
    state_close(&release->state);
}

static int list_outputs(struct release *release, const struct request *request, const char *job,
                        bool unpack, const struct strings *operands, struct error *err)
{
    if (operands->count != (job ? 1U : 2U) || (job && unpack))
        return error_set(err,
                         "cordon release takes SRC DEST, --unpack ARCHIVE DEST, or --job ID DEST");
    if (release_prepare(release, request, err) < 0)
        return -1;
    return job ? list_job(release, job, operands->items[0], err)
               : list_source(release, operands->items, unpack, err);
}

int command_release(char **argv)
{
    struct release release;
    const char *unpack = NULL, *job = NULL;
    release_start(&release, "release");
    const struct flag flags[] = {
        { "--unpack", NULL, "SRC is an archive: release its members.", &unpack },
        { "--job", "ID", "In place of SRC: what waits of that job or session.", &job },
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
        .takes = { "--profile", "--keep", "--require", "--allow-output", "--max-*" },
        .least_operands = 1,
        .most_operands = 2,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    int status;
    if (cli_read(&line, argv, &operands, &status))
        status = list_outputs(&release, line.request, job, unpack, &operands, &err) < 0
                     ? fail(&err, EXIT_USAGE)
                     : release_and_report(&release);
    request_free(line.request);
    release_free(&release);
    return status;
}
