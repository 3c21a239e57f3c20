#include "supervisor/gate/changes/undo.h"

#include <errno.h>

#include "api/sandbox.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "front/manage/change_sets.h"

static void print_result(const struct change_set *set, const struct strings *edited, bool undone)
{
    AUTO_STRINGS struct strings masked = { 0 };
    VECTOR_EACH (path, edited)
        strings_take(&masked, secret_mask(*path));
    print_json(json_pack("{ss ss sb so}", "schema", "cordon.undo/1", "id", set->id.text, "undone",
                         undone, "edited", json_texts(&masked)));
}

static int undo(struct undo_order *order, bool json)
{
    AUTO_CHANGE_SET struct change_set set = NO_CHANGE_SET;
    AUTO_STRINGS struct strings edited = { 0 };
    struct error err;
    AUTO_CLOSE int signals = order->cancel_fd = signals_open(&err);
    int status = signals < 0 || change_set_undo(order, &set, &edited, &err) < 0
                     ? fail(&err, err.number == EBUSY ? EXIT_NO : EXIT_USAGE)
                 : edited.count ? EXIT_NO
                                : EXIT_YES;
    if (json)
        print_result(&set, &edited, status == EXIT_YES);
    AUTO_FREE char *names = text_few_of(&edited);
    if (edited.count && order->force)
        say("undid nothing: %s cannot be kept as it is now; move it away first", names);
    else if (edited.count)
        say("undid nothing: %s %s edited since; to undo that too, and have it wait: cordon undo %s "
            "--force",
            names, edited.count == 1 ? "was" : "were", order->id);
    if (status != EXIT_YES)
        return status;
    json_auto_t *item = change_set_json(&set);
    AUTO_FREE char *counts = change_counts_text(item);
    note_action(order->state, "undo",
                json_pack("{ss sO}", "job", set.job.text, "destination",
                          json_object_get(item, "destination")));
    if (!json)
        print_line("undid %s in %s; to have that back: cordon apply %s", counts,
                   json_field(item, "destination"), set.id.text);
    return EXIT_YES;
}

int command_undo(char **argv)
{
    const char *force = NULL, *json = NULL;
    const struct flag flags[] = {
        { "--force", NULL, "Also take back later edits to its files; apply brings them back.",
          &force },
        JSON_FLAG(&json),
        { 0 },
    };
    const struct command_line line = {
        .name = "undo",
        .operands = "[ID]",
        .summary = "Put a folder back as it was before a change set, by default its latest.",
        .example = "cordon undo",
        .flags = flags,
        .most_operands = 1,
    };
    AUTO_STATE struct state state = { .fd = -1 };
    struct chosen_sets chosen;
    int status;
    if (!read_and_choose(&line, argv, true, &state, &chosen, &status))
        return status;
    if (!*chosen.applied.text) {
        say("%s is not applied, so there is nothing to undo; for an earlier one, give its id from "
            "cordon changes",
            chosen.waiting.text);
        return EXIT_NO;
    }
    return undo(&(struct undo_order){ &state, chosen.applied.text, force, -1, &say_notifier },
                json);
}
