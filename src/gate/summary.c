#include <string.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"
#include "gate/gate.h"

/* Up to this many outputs of one kind get a line each. */
#define LISTED_ONE_BY_ONE 3

struct group {
    size_t count;
    const struct output *outputs[LISTED_ONE_BY_ONE];
    const struct finding *findings[LISTED_ONE_BY_ONE];
    size_t shared; /* the length of the folder that all lie in, with its slash */
};

static void join(struct group *group, const struct output *output, const struct finding *finding)
{
    if (group->count < LISTED_ONE_BY_ONE) {
        group->outputs[group->count] = output;
        group->findings[group->count] = finding;
    }
    const char *first = group->outputs[0]->path;
    size_t most = group->count++ ? group->shared : strlen(first);
    group->shared = 0;
    for (size_t i = 0; i < most && first[i] == output->path[i]; i++)
        if (first[i] == '/')
            group->shared = i + 1;
}

/* The pattern matches that very path, and the flag can be pasted into a shell. */
static char *way_out(const struct finding *finding, const char *path, size_t length,
                     const char *suffix)
{
    if (finding->kind == FINDING_SIZE || finding->kind == FINDING_BOMB)
        return xstrdup("raise that budget, or release less with --keep");
    if (finding->final)
        return xstrdup(finding_kinds[finding->kind].allowable ? "no flag releases it as it is"
                                                              : "that is never released");
    AUTO_BUFFER struct buffer value = { 0 };
    buffer_format(&value, "%s%s", finding_kinds[finding->kind].name, length ? ":" : "");
    AUTO_FREE char *place = xstrndup(path, length), *glob = glob_for_path(place);
    if (length)
        buffer_format(&value, "%s%s", glob, suffix);
    AUTO_FREE char *word = shell_quote(value.data);
    return xformat("release %s with --allow-output %s", *suffix ? "them" : "it", word);
}

static void describe(const struct group *group, const struct notifier *notifier)
{
    for (size_t i = 0; group->count <= LISTED_ONE_BY_ONE && i < group->count; i++) {
        const char *path = group->outputs[i]->path;
        const struct finding *finding = group->findings[i];
        AUTO_FREE char *advice = way_out(finding, path, strlen(path), "");
        notify(notifier, "held %s (%s: %s); %s", path, finding_kinds[finding->kind].name,
               finding->detail, advice);
    }
    if (group->count <= LISTED_ONE_BY_ONE)
        return;
    const char *first = group->outputs[0]->path;
    const struct finding *finding = group->findings[0];
    AUTO_FREE char *advice = way_out(finding, first, group->shared, "**");
    notify(notifier, "held %zu outputs%s%.*s, such as %s (%s: %s); %s", group->count,
           group->shared ? " under " : "", (int)group->shared, first, first + group->shared,
           finding_kinds[finding->kind].name, finding->detail, advice);
}

/* Where nothing can release an output, only that is said. Else every flag that it needs is. */
static void summarize_held(const struct outputs *outputs, const struct notifier *notifier)
{
    struct group groups[FINDING_KIND_COUNT][2] = { 0 };
    VECTOR_EACH (output, outputs) {
        const struct finding *obstacle = output_obstacle(output);
        unsigned seen = 0;
        VECTOR_EACH (finding, &output->findings) {
            if (!obstacle || seen & 1U << finding->kind ||
                (obstacle->final ? finding != obstacle : finding->allowed))
                continue;
            seen |= 1U << finding->kind;
            join(&groups[finding->kind][finding->final], output, finding);
        }
    }
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        for (int final = 0; final < 2; final++)
            describe(&groups[kind][final], notifier);
}

static void summarize_failures(const struct outputs *outputs, const struct notifier *notifier)
{
    const struct output *first = NULL;
    size_t count = 0;
    VECTOR_EACH (output, outputs)
        if (output->failure && !count++)
            first = output;
    if (first)
        notify(notifier, "cannot write %zu output%s, such as %s: %s; check the destination", count,
               plural(count), first->path, strerror(first->failure));
}

void gate_summarize(const struct gate_result *result, const struct notifier *notifier)
{
    summarize_held(&result->outputs, notifier);
    summarize_failures(&result->outputs, notifier);
    if (result->paused)
        notify(notifier, "held the outputs, as cordon is paused; after cordon resume, release them "
                         "with cordon release, and --job ID for a job's");
    VECTOR_EACH (pattern, &result->missing)
        notify(notifier,
               "the required output %s was not delivered; have the job write it in "
               "/workspace",
               *pattern);
    if (result->deleted.count) {
        AUTO_FREE char *names = text_few_of(&result->deleted);
        notify(notifier,
               "the job deleted %s; deletions are not applied, so remove what you want "
               "gone yourself",
               names);
    }
}
