#include <string.h>

#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/secrets/spans.h"
#include "base/text.h"
#include "supervisor/gate/steps.h"

/* Up to this many outputs of one kind get a line each. */
#define LISTED_ONE_BY_ONE 3

struct group {
    size_t count;
    const struct output *outputs[LISTED_ONE_BY_ONE];
    const struct finding *findings[LISTED_ONE_BY_ONE];
    size_t shared; /* the length of the folder that all lie in, with its slash */
};

size_t shared_folder_length(const char *first, const char *second, size_t most)
{
    size_t shared = 0;
    for (size_t i = 0; i < most && first[i] == second[i]; i++)
        if (first[i] == '/')
            shared = i + 1;
    return shared;
}

/* A credential in a name is never shown, so a question mark stands for each byte of its part. */
char *flag_word(const char *kind, const char *path, const char *suffix)
{
    AUTO_FREE char *glob = glob_for_path(path);
    if (secret_find(glob, strlen(glob)) == secret_unchecked.kind)
        for (char *next = glob; *next; next++)
            *next = *next == '/' ? '/' : '?';
    for (size_t at; secret_locate(glob, strlen(glob), &at) && glob[at] != '?' && glob[at] != '/';)
        memset(glob + at, '?', strcspn(glob + at, "/"));
    AUTO_FREE char *value =
        *path ? xformat("%s%s%s%s", kind ? kind : "", kind ? ":" : "", glob, suffix)
              : xstrdup(kind);
    return shell_quote(value);
}

static void join(struct group *group, const struct output *output, const struct finding *finding)
{
    if (group->count < LISTED_ONE_BY_ONE) {
        group->outputs[group->count] = output;
        group->findings[group->count] = finding;
    }
    const char *first = group->outputs[0]->path;
    size_t most = group->count++ ? group->shared : strlen(first);
    group->shared = shared_folder_length(first, output->path, most);
}

/* `word` is the allowance that matches those very outputs, and `allow` the remedy that gives it. */
static void tell_held(const struct notifier *notifier, const char *what,
                      const struct output *output, const struct finding *finding,
                      enum remedy_kind allow, const char *word)
{
    struct event event = { EVENT_FINDING, .remedy = allow, .detail = word };
    const char *dead_end = "";
    if (finding->kind == FINDING_SIZE || finding->kind == FINDING_BOMB) {
        event.remedy = REMEDY_OUTPUT_BUDGET;
        event.detail = output->path;
    } else if (finding->final) {
        event.remedy = REMEDY_NONE;
        dead_end = finding_kinds[finding->kind].final ? "; that is never released"
                                                      : "; no flag releases it as it is";
    }
    notify_event(notifier, event, "held %s (%s: %s)%s", what, finding_kinds[finding->kind].name,
                 finding->detail, dead_end);
}

static void describe(const struct group *group, bool may_be_lost, const struct notifier *notifier)
{
    for (size_t i = 0; group->count <= LISTED_ONE_BY_ONE && i < group->count; i++) {
        const struct output *output = group->outputs[i];
        const struct finding *finding = group->findings[i];
        AUTO_FREE char *word = flag_word(finding_kinds[finding->kind].name, output->path, "");
        bool is_lost = may_be_lost && !output->quarantined;
        tell_held(notifier, output->path, output, finding,
                  is_lost ? REMEDY_ALLOW_AND_RUN : REMEDY_ALLOW_OUTPUT, word);
    }
    if (group->count <= LISTED_ONE_BY_ONE)
        return;
    const struct output *first = group->outputs[0];
    const struct finding *finding = group->findings[0];
    AUTO_FREE char *folder = xstrndup(first->path, group->shared);
    AUTO_FREE char *word = flag_word(finding_kinds[finding->kind].name, folder, "**");
    AUTO_FREE char *what = xformat("%zu outputs%s%s, such as %s", group->count,
                                   *folder ? " under " : "", folder, first->path + group->shared);
    tell_held(notifier, what, first, finding,
              may_be_lost ? REMEDY_ALLOW_AND_RUN : REMEDY_ALLOW_OUTPUTS, word);
}

/* Where nothing can release an output, only that is said. Else every flag that it needs is. */
static void summarize_held(const struct gate_result *result, const struct notifier *notifier)
{
    const struct outputs *outputs = &result->outputs;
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
            describe(&groups[kind][final],
                     !result->held_stays && (result->keeping_failed ? !result->source_stays
                                                                    : !*result->waiting.id.text),
                     notifier);
}

/* What had no finding, and still did not leave. */
static void summarize_the_rest(const struct gate_result *result, const struct notifier *notifier)
{
    AUTO_STRINGS struct strings paths = { 0 };
    VECTOR_EACH (output, &result->outputs)
        if (output->verdict == OUTPUT_HELD && (output->failure || !output_obstacle(output)))
            strings_add(&paths, output->path);
    if (!paths.count)
        return;
    AUTO_FREE char *names = text_few_of(&paths), *folder = shell_quote(result->destination);
    AUTO_FREE char *way_on =
        *result->waiting.id.text
            ? xformat("; %s, so %sgo on with: cordon release --job %s %s",
                      paths.count == 1 ? "it waits" : "they wait",
                      result->paused ? "after cordon resume " : "", result->waiting.id.text, folder)
            : xstrdup(result->paused ? "; try again after cordon resume" : "");
    if (gate_failed_any(result))
        notify(notifier, "did not release %s: %s%s", names, result->trouble.text, way_on);
    else if (result->paused)
        notify(notifier, "held %s, as cordon is paused%s", names, way_on);
    else
        notify(notifier, "did not replace %s, as %s%s", names, result->stopped, way_on);
}

static bool waits_for_it(const struct gate_result *result, const char *pattern)
{
    VECTOR_EACH (output, &result->outputs)
        if (result->way != WAY_FILE_BY_FILE && glob_matches(pattern, output->path))
            return true;
    return false;
}

void gate_summarize(const struct gate_result *result, const struct notifier *notifier)
{
    if (result->way == WAY_WHOLE) {
        summarize_whole(result, notifier);
    } else if (result->way == WAY_FILE_BY_FILE && result->destination) {
        summarize_held(result, notifier);
        summarize_the_rest(result, notifier);
    } else if (*result->waiting.id.text && result->in_place) {
        notify(notifier, "what it changed waits for %d days; go on with: cordon apply %s",
               CHANGES_KEPT_DAYS, result->waiting.id.text);
    } else if (*result->waiting.id.text) {
        notify(notifier,
               "what it changed waits for %d days; deliver it with: cordon release --job %s DEST",
               CHANGES_KEPT_DAYS, result->waiting.id.text);
    }
    VECTOR_EACH (pattern, &result->missing)
        if (!waits_for_it(result, *pattern))
            notify(notifier,
                   "the required output %s was not delivered; have the job write it in /workspace",
                   *pattern);
    VECTOR_EACH (pattern, &result->unmatched)
        notify(notifier, "no output matches --keep %s", *pattern);
    if (result->deleted.count && !result->in_place && !result->is_part) {
        AUTO_FREE char *names = text_few_of(&result->deleted);
        notify_event(notifier, (struct event){ .remedy = REMEDY_WORK_IN_PLACE },
                     "the job deleted %s", names);
    }
}
