#include "base/fd.h"
#include "front/manage/change_sets.h"
#include "supervisor/gate/changes/turn.h"

/* It waits for whoever is applying or undoing the set. A damaged one is removed too. */
static int discard(const struct state *state, enum change_store store, const char *id,
                   struct error *err)
{
    AUTO_CHANGE_SET struct change_set set;
    AUTO_TURN struct turn turn = NO_TURN;
    if (change_set_open(state, store, id, true, &set, err) == 0 && store == STORE_UNDO &&
        turn_take(&turn, state, set.destination, -1, &say_notifier, err) < 0)
        return -1;
    return change_set_remove(state, store, id) < 0 ? error_errno(err, "discard %s", id) : 0;
}

int command_discard(char **argv)
{
    const char *json = NULL;
    const struct command_line line = {
        .name = "discard",
        .operands = "[ID]",
        .summary = "Destroy a change set that waits, or with its id, what is kept to undo one.",
        .example = "cordon discard",
        .flags = (const struct flag[]){ JSON_FLAG(&json), { 0 } },
        .most_operands = 1,
    };
    AUTO_STATE struct state state = { .fd = -1 };
    struct chosen_sets chosen;
    struct error err;
    int status;
    if (!read_and_choose(&line, argv, false, &state, &chosen, &status))
        return status;
    bool waits = *chosen.waiting.text;
    const char *id = waits ? chosen.waiting.text : chosen.applied.text;
    if (!waits && !chosen.by_id) {
        say("%s is applied already; take it back with cordon undo, or give up being able to with: "
            "cordon discard %s",
            id, id);
        return EXIT_NO;
    }
    if (discard(&state, waits ? STORE_WAITING : STORE_UNDO, id, &err) < 0)
        return fail(&err, EXIT_USAGE);
    const char *was = waits ? "waiting" : "applied";
    note_action(&state, "discard", json_pack("{ss ss}", "job", chosen.job.text, "was", was));
    if (json)
        print_json(json_pack("{ss ss ss}", "schema", "cordon.discard/1", "id", id, "was", was));
    else
        print_line(waits ? "discarded %s" : "%s stays applied, and can no longer be undone", id);
    return EXIT_YES;
}
