#include <errno.h>

#include "base/formats/json_text.h"
#include "front/manage/live_sets.h"

static void print_set(const json_t *item)
{
    const char *destination = json_field(item, "destination"), *reason = json_field(item, "reason");
    AUTO_FREE char *counts = xformat("+%lld ~%lld -%lld", json_count(item, "created"),
                                     json_count(item, "changed"), json_count(item, "deleted"));
    uint64_t bytes = (uint64_t)json_count(item, "bytes");
    print_line("%-26s  %-7s  %-14s  %-6s  %.10s  %s", json_field(item, "id"),
               json_field(item, "state"), counts, size_format_roughly(bytes).text,
               json_field_is(item, "state", "live") ? "-         " : json_field(item, "until"),
               destination ? destination : "-");
    if (reason)
        print_line("    %s", reason);
}

static int list_sets(const struct state *state, bool json)
{
    struct error err;
    int status = EXIT_YES;
    mend_state(state);
    struct change_sets sets = { 0 };
    json_auto_t *items = json_array();
    if (list_live_sets(state, items, &err) < 0)
        status = fail(&err, EXIT_USAGE);
    change_sets_list(state, &sets);
    VECTOR_EACH (listed, &sets) {
        AUTO_CHANGE_SET struct change_set set;
        if (change_set_open(state, listed->store, listed->id.text, false, &set, &err) == 0)
            json_array_append_new(items, change_set_json(&set));
        else if (err.number != ENOENT)
            status = fail(&err, EXIT_USAGE);
    }
    change_sets_free(&sets);
    if (json)
        print_json(json_pack("{ss sO}", "schema", "cordon.changes/1", "changes", items));
    else
        print_line("%-26s  %-7s  %-14s  %-6s  %-10s  %s", "ID", "STATE", "FILES", "SIZE", "UNTIL",
                   "FOLDER");
    for (size_t i = 0; !json && i < json_array_size(items); i++)
        print_set(json_array_get(items, i));
    return status;
}

int command_changes(char **argv)
{
    const struct command_line line = {
        .name = "changes",
        .summary = "List the change sets of running sessions, those that wait, and those that can "
                   "be undone.",
        .example = "cordon changes",
    };
    return cli_report(line, argv, list_sets);
}
