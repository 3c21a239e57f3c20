#include <errno.h>

#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/manage/live_sets.h"
#include "front/manage/release.h"

/* The command that goes on must repeat them. It gives a budget of its own, if it needs one. */
static char *flags_given(const struct plan *plan)
{
    struct buffer flags = { 0 };
    VECTOR_EACH (allowance, &plan->outputs.allow) {
        AUTO_FREE char *value =
            xformat("%s%s%s", finding_kinds[allowance->kind].name, allowance->match ? ":" : "",
                    allowance->match ? allowance->match : "");
        AUTO_FREE char *word = shell_quote(value);
        buffer_format(&flags, " --allow-output %s", word);
    }
    const struct strings *globs[] = { &plan->outputs.keep, &plan->exclude };
    for (size_t i = 0; i < ARRAY_LEN(globs); i++) {
        VECTOR_EACH (glob, globs[i]) {
            AUTO_FREE char *word = shell_quote(*glob);
            buffer_format(&flags, " %s %s", i ? "--exclude" : "--keep", word);
        }
    }
    return buffer_take(&flags);
}

static int apply_live(struct release *release, const char *id)
{
    struct sandbox_options options = sandbox_defaults(NULL, &release->state, &say_notifier);
    AUTO_SANDBOX struct sandbox *session = sandbox_attach(&options, id);
    AUTO_FREE char *flags = flags_given(&release->flags);
    const struct sandbox_result *result = sandbox_apply(session, &release->flags, flags);
    json_t *facts = result->parts[RESULT_CHANGES];
    if (release->json && facts) {
        json_t *report = json_pack("{ss sO s[]}", "schema", "cordon.release/1", "outputs",
                                   result->parts[RESULT_OUTPUTS], "missing");
        json_object_update(report, facts);
        print_json(report);
    }
    if (result->status)
        return result->status == STATUS_HELD ? EXIT_NO : EXIT_USAGE;
    if (!json_field(json_object_get(json_object_get(facts, "changes"), "undo"), "id")) {
        say("session %s has nothing new to apply%s", id, *flags ? " under those flags" : "");
        return EXIT_NO;
    }
    if (!release->json)
        print_line("applied the changes of session %s, which goes on", id);
    return EXIT_YES;
}

static int apply(struct release *release, const struct request *request, const char *given)
{
    struct change_set *set = &release->waiting;
    struct chosen_sets chosen;
    struct error err;
    if (release_prepare(release, request, &err) < 0)
        return fail(&err, EXIT_USAGE);
    if (choose_changes(&release->state, given, &chosen, &err) < 0)
        return fail(&err, EXIT_NO);
    if (chosen.is_live)
        return apply_live(release, chosen.job.text);
    if (!*chosen.waiting.text) {
        say("%s is applied already; for another, give its id from cordon changes",
            chosen.applied.text);
        return EXIT_NO;
    }
    if (change_set_open(&release->state, STORE_WAITING, chosen.waiting.text, true, set, &err) < 0)
        return fail(&err, err.number == ENOENT ? EXIT_NO : EXIT_USAGE);
    if (!set->destination) {
        say("%s has no folder of its own; name one with: cordon release --job %s DEST",
            set->id.text, set->id.text);
        return EXIT_USAGE;
    }
    if (release_list_waiting(release, set->destination, true, &err) < 0)
        return fail(&err, EXIT_USAGE);
    if (!release->result.outputs.count && !release->result.removals.count && set->changes.count) {
        say("those flags choose none of the changes; see cordon diff --stat %s", set->id.text);
        return EXIT_NO;
    }
    release->result.flags_given = flags_given(&release->plan);
    int status = release_and_report(release);
    if (status == EXIT_YES && !release->json)
        print_line("applied %s to %s%s", set->id.text, release->destination,
                   *release->result.waiting.id.text ? "; the rest of it still waits" : "");
    return status;
}

int command_apply(char **argv)
{
    struct release release;
    release_start(&release, "apply");
    const struct flag flags[] = {
        { "--json", NULL, "Print each output with its verdict and findings.", &release.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "apply",
        .operands = "[ID]",
        .summary = "Apply a change set or a running session's changes, by default this folder's "
                   "latest, whole or not at all.",
        .example = "cordon apply --allow-output executable:/run.sh",
        .flags = flags,
        .request = request_new(),
        .takes = { "--keep", "--exclude", "--allow-output", "--max-*" },
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    int status;
    if (cli_read(&line, argv, &operands, &status))
        status = apply(&release, line.request, operands.count ? operands.items[0] : NULL);
    request_free(line.request);
    release_free(&release);
    return status;
}
