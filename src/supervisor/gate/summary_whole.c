/* The one line for a change set that was not applied: why, and the command that goes on. */
#include <string.h>
#include <sys/param.h>

#include "supervisor/gate/steps.h"

/* More paths than this are named by the folder that they share. */
#define MOST_NAMED 6
/* Leaving out a folder would leave out good changes too, so more of these are named. */
#define MOST_EXCLUDED 40

struct obstacles {
    struct strings allow[FINDING_KIND_COUNT], exclude; /* paths */
    const struct output *first;
    size_t count;
    uint64_t bytes, entries;
    bool past_budget;
};

static void note_obstacles(struct obstacles *obstacles, const struct output *output)
{
    const struct finding *obstacle = output_obstacle(output);
    obstacles->bytes += output->size;
    obstacles->entries++;
    if (!obstacle)
        return;
    if (!obstacles->count++)
        obstacles->first = output;
    if (obstacle->kind == FINDING_SIZE)
        obstacles->past_budget = true;
    else if (obstacle->final)
        strings_add(&obstacles->exclude, output->path);
    unsigned seen = 0;
    VECTOR_EACH (finding, &output->findings) {
        if ((obstacle->final && obstacle->kind != FINDING_SIZE) || finding->final ||
            finding->allowed || seen & 1U << finding->kind)
            continue;
        seen |= 1U << finding->kind;
        strings_add(&obstacles->allow[finding->kind], output->path);
    }
}

static struct obstacles gather(const struct gate_result *result)
{
    struct obstacles obstacles = { 0 };
    VECTOR_EACH (output, &result->outputs)
        note_obstacles(&obstacles, output);
    VECTOR_EACH (removal, &result->removals)
        note_obstacles(&obstacles, removal);
    return obstacles;
}

static void obstacles_free(struct obstacles *obstacles)
{
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        strings_free(&obstacles->allow[kind]);
    strings_free(&obstacles->exclude);
}

static void add_reason(struct buffer *reasons, const char *reason)
{
    if (reason && *reason)
        buffer_format(reasons, "%s%s", reasons->size ? ", and " : "", reason);
}

char *reason_to_wait(const struct gate_result *result)
{
    struct obstacles obstacles = gather(result);
    struct buffer reasons = { 0 };
    add_reason(&reasons, result->stopped);
    add_reason(&reasons, result->review ? "you asked to review the changes" : NULL);
    add_reason(&reasons, result->paused ? "cordon is paused" : NULL);
    add_reason(&reasons, result->trouble.text);
    if (obstacles.first) {
        const struct finding *finding = output_obstacle(obstacles.first);
        AUTO_FREE char *held = xformat("the gate held %s (%s: %s)", obstacles.first->path,
                                       finding_kinds[finding->kind].name, finding->detail);
        add_reason(&reasons, held);
    }
    if (obstacles.count > 1)
        buffer_format(&reasons, " and %zu more", obstacles.count - 1);
    obstacles_free(&obstacles);
    return buffer_take(&reasons);
}

static void add_flag(struct buffer *flags, const char *flag, const char *kind, const char *path,
                     const char *suffix)
{
    AUTO_FREE char *word = flag_word(kind, path, suffix);
    buffer_format(flags, " %s %s", flag, word);
}

static void add_allowances(struct buffer *flags, const char *kind, const struct strings *paths)
{
    if (paths->count <= MOST_NAMED) {
        VECTOR_EACH (path, paths)
            add_flag(flags, "--allow-output", kind, *path, "");
        return;
    }
    size_t shared = strlen(paths->items[0]);
    VECTOR_EACH (path, paths)
        shared = shared_folder_length(paths->items[0], *path, shared);
    AUTO_FREE char *folder = xstrndup(paths->items[0], shared);
    add_flag(flags, "--allow-output", kind, folder, "**");
}

/* The suggested budget is doubled, since members of archives count against it too. */
static char *flags_that_go_on(const struct gate_result *result, bool *needs_exclude)
{
    struct obstacles obstacles = gather(result);
    struct buffer flags = { 0 };
    buffer_add_text(&flags, result->flags_given ? result->flags_given : "");
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        add_allowances(&flags, finding_kinds[kind].name, &obstacles.allow[kind]);
    for (size_t i = 0; i < MIN(obstacles.exclude.count, MOST_EXCLUDED); i++)
        add_flag(&flags, "--exclude", NULL, obstacles.exclude.items[i], "");
    if (obstacles.past_budget)
        buffer_format(&flags, " --max-size %s --max-entries %s",
                      amount_format(roundup(2 * obstacles.bytes + 1, GIB), UNIT_BYTES).text,
                      amount_format(roundup(2 * obstacles.entries, 1000000), UNIT_COUNT).text);
    *needs_exclude = obstacles.exclude.count;
    obstacles_free(&obstacles);
    return buffer_take(&flags);
}

void summarize_whole(const struct gate_result *result, const struct notifier *notifier)
{
    if (!gate_held_any(result))
        return;
    bool needs_exclude;
    AUTO_FREE char *reason = reason_to_wait(result);
    AUTO_FREE char *flags = flags_that_go_on(result, &needs_exclude);
    const char *again = result->held_stays ? "ask again" : "the changes are gone, so run it again";
    if (*result->waiting.id.text && result->review)
        notify(notifier,
               "applied nothing to %s: %s; see them with cordon diff, and go on with: cordon apply "
               "%s%s",
               result->destination, reason, result->waiting.id.text, flags);
    else if (*result->waiting.id.text)
        notify(notifier,
               "applied nothing to %s: %s; the changes wait, so %sgo on with: cordon apply %s%s",
               result->destination, reason, result->paused ? "after the pause " : "",
               result->waiting.id.text, flags);
    else if (result->source_stays && result->keeping_failed)
        notify(notifier, "applied nothing to %s: %s", result->destination, reason);
    else if (needs_exclude)
        notify(notifier, "applied nothing to %s: %s; %s without what is held", result->destination,
               reason, again);
    else
        notify(notifier, "applied nothing to %s: %s; %s%s%s", result->destination, reason, again,
               *flags ? " with" : "", flags);
}
