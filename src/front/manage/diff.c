#include "supervisor/gate/changes/diff.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "front/manage/live_sets.h"

struct printing {
    const char *stat, *json;
    json_t *files;
    struct buffer text; /* for --json */
    uint64_t count, added, removed;
};

static json_t *file_json(const struct file_diff *diff)
{
    AUTO_FREE char *before = secret_mask(diff->side[SIDE_BEFORE].path);
    AUTO_FREE char *after = secret_mask(diff->side[SIDE_AFTER].path);
    json_t *file = json_pack("{ss sb sI sI so}", "change", file_diff_kind(diff), "binary",
                             diff->is_binary, "added", (json_int_t)diff->added, "removed",
                             (json_int_t)diff->removed, "findings", findings_json(diff->findings));
    json_set_bytes(file, "path", after, strlen(after));
    if (strcmp(before, after) != 0)
        json_set_bytes(file, "from", before, strlen(before));
    return file;
}

static void print_stat(const json_t *file, const struct file_diff *diff)
{
    const char *from = json_field(file, "from");
    AUTO_FREE char *lines = diff->is_binary
                                ? xstrdup("binary")
                                : xformat("+%" PRIu64 " -%" PRIu64, diff->added, diff->removed);
    print_line("%-8s %-13s %s%s%s", file_diff_kind(diff), lines, from ? from : "",
               from ? " -> " : "", json_field(file, "path"));
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(file, "findings"), index, finding)
        print_line("  %s (%s: %s)",
                   json_is_true(json_object_get(finding, "allowed")) ? "allowed" : "HELD",
                   json_field(finding, "kind"), json_field(finding, "detail"));
}

/* A note about the whole set has no path. */
static void receive(void *context, const struct file_diff *diff)
{
    struct printing *printing = context;
    bool is_file = diff->side[SIDE_AFTER].path;
    json_auto_t *file = is_file && (printing->stat || printing->json) ? file_json(diff) : NULL;
    printing->count += is_file + diff->counted;
    printing->added += diff->added;
    printing->removed += diff->removed;
    if (printing->json && file)
        json_array_append(printing->files, file);
    if (printing->json && !printing->stat)
        buffer_add(&printing->text, buffer_text(&diff->text), diff->text.size);
    else if (!printing->json && file)
        print_stat(file, diff);
    else if (!printing->json)
        fwrite(buffer_text(&diff->text), 1, diff->text.size, stdout);
}

static int show(const struct state *state, const struct chosen_sets *chosen,
                struct printing *printing, struct error *err)
{
    struct diff_order order = { printing->stat || (!printing->json && isatty(STDOUT_FILENO)),
                                receive, printing };
    order.counts_generated = order.for_reader && !printing->json;
    const char *ids[] = {
        [STORE_WAITING] = chosen->waiting.text, [STORE_UNDO] = chosen->applied.text
    };
    AUTO_STATE struct state reviews = { .fd = -1 };
    AUTO_CHANGE_SET struct change_set live = NO_CHANGE_SET;
    if (chosen->is_live && (open_live_set(state, chosen->job.text, &reviews, &live, err) < 0 ||
                            change_set_diff(&live, &order, err) < 0))
        return -1;
    for (int store = STORE_UNDO; store >= STORE_WAITING; store--) {
        AUTO_CHANGE_SET struct change_set set = NO_CHANGE_SET;
        if (*ids[store] && (change_set_open(state, store, ids[store], false, &set, err) < 0 ||
                            change_set_diff(&set, &order, err) < 0))
            return -1;
    }
    if (printing->json)
        print_json(json_pack("{ss ss sO so}", "schema", "cordon.diff/1", "job", chosen->job.text,
                             "files", printing->files, "diff",
                             json_text(printing->stat ? NULL : buffer_text(&printing->text))));
    else if (printing->stat)
        print_line("%" PRIu64 " file%s, +%" PRIu64 " -%" PRIu64, printing->count,
                   plural(printing->count), printing->added, printing->removed);
    return 0;
}

int command_diff(char **argv)
{
    struct printing printing = { 0 };
    const struct flag flags[] = {
        { "--stat", NULL, "List the files, and how many lines of each changed.", &printing.stat },
        JSON_FLAG(&printing.json),
        { 0 },
    };
    const struct command_line line = {
        .name = "diff",
        .operands = "[ID]",
        .summary = "Show a change set or a running session's changes, by default this folder's "
                   "latest, as a patch.",
        .example = "cordon diff --stat",
        .flags = flags,
        .most_operands = 1,
    };
    AUTO_STATE struct state state = { .fd = -1 };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    if (state_open(&state, &err) < 0)
        return fail(&err, EXIT_USAGE);
    mend_state(&state);
    const char *given = operands.count ? operands.items[0] : NULL;
    struct chosen_sets chosen;
    if (choose_changes(&state, given, &chosen, &err) < 0)
        return fail(&err, EXIT_NO);
    printing.files = json_array();
    status = show(&state, &chosen, &printing, &err) < 0 ? fail(&err, EXIT_USAGE) : EXIT_YES;
    json_decref(printing.files);
    buffer_free(&printing.text);
    return status;
}
