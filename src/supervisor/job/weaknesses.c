/* Telling the user of controls that are weaker than asked. Most are facts of the machine, so each
 * is said once, and again when it changes or matters. The record always has them in full. */
#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/text.h"
#include "supervisor/job/steps.h"

/* In the state folder: one line for the weaknesses, and one for each way that they were told. */
#define TOLD_FILE "told"
#define MOST_TOLD_BYTES 8192

#define NO_CGROUP_IN_SHORT NO_CGROUP ", so memory and CPU limits are looser"

static const enum limit cgroup_limits[] = { LIMIT_MEMORY, LIMIT_CPU_TIME, LIMIT_PIDS, LIMIT_CPUS };

static void tell_no_cgroup(const struct notifier *notifier)
{
    notify_send(notifier, (struct event){ EVENT_NOTICE, NO_CGROUP_IN_SHORT, REMEDY_ASK_DOCTOR });
}

static struct digest_text name_weaknesses(const struct strings *weaknesses)
{
    struct hasher hasher;
    hasher_start(&hasher);
    VECTOR_EACH (weakness, weaknesses)
        hasher_add(&hasher, *weakness, strlen(*weakness) + 1);
    return digest_hex(hasher_digest(&hasher));
}

/* What a script was told, a person may never have seen. Other limits are a new request. The CPU
 * time is left out, since it follows the timeout. */
static char *name_occasion(const struct sandbox_options *options)
{
    const uint64_t *limits = options->plan->limits.of;
    return xformat("\n%s %llu %llu %llu\n", options->at_terminal ? "terminal" : "elsewhere",
                   (unsigned long long)limits[LIMIT_MEMORY], (unsigned long long)limits[LIMIT_PIDS],
                   (unsigned long long)limits[LIMIT_CPUS]);
}

/* True if the user has not been told yet. If that cannot be noted, they are told again next time.
 */
static bool note_if_news(const struct sandbox_options *options, const struct strings *weaknesses)
{
    AUTO_BUFFER struct buffer told = { 0 };
    AUTO_FREE char *occasion = name_occasion(options);
    struct digest_text name = name_weaknesses(weaknesses);
    bool same = read_file(options->state->fd, TOLD_FILE, MOST_TOLD_BYTES, &told) == 0 &&
                starts_with(buffer_text(&told), name.text);
    if (same && strstr(buffer_text(&told), occasion))
        return false;
    AUTO_FREE char *note = xformat("%s%s", same ? "" : name.text, occasion);
    AUTO_CLOSE int fd = openat(options->state->fd, TOLD_FILE,
                               O_WRONLY | O_CREAT | O_CLOEXEC | (same ? O_APPEND : O_TRUNC), 0600);
    write_all(fd, note, strlen(note));
    return true;
}

/* These come with what a job asks for, and not with the machine. Each has a file of its own, so
 * that jobs which take turns do not make the others news again. */
static const char *const watched[][2] = { { WATCHED_DISK, "disk" }, { WATCHED_CACHE, "cache" } };

static bool tell_if_watched(const struct sandbox_options *options, const char *weakness)
{
    for (size_t i = 0; i < ARRAY_LEN(watched); i++) {
        if (strcmp(weakness, watched[i][0]) != 0)
            continue;
        AUTO_FREE char *name =
            xformat(TOLD_FILE "-%s%s", watched[i][1], options->at_terminal ? "-at-terminal" : "");
        if (!options->is_checkup &&
            (mknodat(options->state->fd, name, S_IFREG | 0600, 0) == 0 || errno != EEXIST))
            notify(options->notifier, "%s", weakness);
        return true;
    }
    return false;
}

int job_tell_weaknesses(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    const struct strings *all = &job->boundary->facts.weaknesses;
    AUTO_STRINGS struct strings of_machine = { 0 };
    const struct strings *weaknesses = &of_machine;
    if (options->plan->strict && all->count)
        return error_set(err, "refused under --strict: %s", all->items[0]);
    /* Some are told only once, and nobody listens until a job has taken the sandbox. */
    if (options->is_prepared)
        return 0;
    VECTOR_EACH (weakness, all)
        if (!tell_if_watched(options, *weakness))
            strings_add(&of_machine, *weakness);
    if (!weaknesses->count)
        unlinkat(options->state->fd, TOLD_FILE, 0);
    if (!weaknesses->count || options->is_checkup || !note_if_news(options, weaknesses))
        return 0;
    VECTOR_EACH (weakness, weaknesses)
        if (starts_with(*weakness, NO_CGROUP))
            tell_no_cgroup(options->notifier);
        else
            notify(options->notifier, "%s", *weakness);
    job->told_weaknesses = true;
    return 0;
}

void job_retell_weaknesses(const struct job *job)
{
    bool matters = false;
    for (size_t i = 0; i < ARRAY_LEN(cgroup_limits); i++)
        matters |= job->hit[cgroup_limits[i]];
    if (!matters || job->told_weaknesses)
        return;
    VECTOR_EACH (weakness, &job->boundary->facts.weaknesses)
        if (starts_with(*weakness, NO_CGROUP))
            tell_no_cgroup(job->options.notifier);
}
