/* Keeps the credential files in a job's mounts from it. Those that are there at the start are left
 * out. A thread searches again while the job runs, and what it finds is covered. A mount's overlay
 * remembers where each name led, so it is also made to forget when the host changes a folder. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/spans.h"
#include "supervisor/gate/usual.h"
#include "supervisor/job/steps.h"
#include "supervisor/workspace/credential_files.h"

/* Neither a job's end nor a request waits for a search that takes longer. */
#define SLOWEST_AWAITED_MS 500
/* A search that takes no longer is made before each command. */
#define QUICK_SEARCH_MS 10
/* A search waits until this many times its own cost has gone by. */
#define SEARCH_FACTOR 50

static const struct path_grant *mount_of(const struct job *job, const struct mounted_file *file)
{
    return &job->options.plan->mounts.items[file->mount];
}

/* An overlay makes these harmless, and a folder that is bound is refused if it has one. */
static bool is_channel(const struct mounted_file *file)
{
    return strcmp(file->kind, KIND_CHANNEL) == 0;
}

/* One that was cancelled says nothing of what a search costs. */
static int search(struct job *job, int cancel_fd, struct mounted_files *found)
{
    struct mount_watch *watch = &job->mount_watch;
    uint64_t cpu_before = clock_thread_ms();
    watch->sources.plan = job->options.plan;
    watch->sources.state = job->options.state;
    int result = mounts_search(&watch->sources, cancel_fd, found, &watch->trouble);
    if (result == 0 || !is_readable(cancel_fd))
        watch->took_ms = clock_thread_ms() - cpu_before;
    watch->due_ms = clock_steady_ms() + REFRESH_EVERY_MS + SEARCH_FACTOR * watch->took_ms;
    return result;
}

/* Returns whether it was cancelled. */
static bool search_again(struct job *job, int cancel_fd)
{
    struct mount_watch *watch = &job->mount_watch;
    bool has_failed = search(job, cancel_fd, &watch->found) < 0;
    bool was_cancelled = has_failed && is_readable(cancel_fd);
    if (!has_failed || was_cancelled)
        watch->trouble = (struct error){ 0 };
    return was_cancelled;
}

/* After a search, once no thread runs. */
static uint64_t take_changes(struct mount_watch *watch)
{
    uint64_t changed = watch->sources.changed;
    watch->sources.changed = 0;
    watch->is_quick = watch->took_ms <= QUICK_SEARCH_MS;
    return changed;
}

int job_screen_mounts(struct job *job, struct error *err)
{
    struct withheld_files withheld = { 0 };
    if (search(job, job->options.signal_fd, &job->mount_watch.at_start) < 0) {
        *err = job->mount_watch.trouble;
        job->mount_watch.trouble = (struct error){ 0 };
        return -1;
    }
    take_changes(&job->mount_watch);
    VECTOR_EACH (file, &job->mount_watch.at_start) {
        AUTO_FREE char *in_job = path_join(mount_of(job, file)->target, file->path);
        if (is_channel(file))
            continue;
        /* A toolchain's are mostly the keys of its own tests, which are not worth a notice. */
        if (mount_of(job, file)->is_toolchain && strchr(file->path, '/'))
            strings_add(&job->inputs.left_out, in_job);
        else
            withheld_files_add(&withheld, in_job, file->kind);
        boundary_hide(job->boundary, file->mount, file->path);
    }
    VECTOR_EACH (path, &job->hidden_in_system)
        withheld_files_add(&withheld, *path, "a credential file of its system");
    withheld_files_tell(&withheld, &job->inputs);
    return 0;
}

static bool is_bound(const struct boundary_facts *facts, const char *target)
{
    VECTOR_EACH (mount, &facts->mounts)
        if (strcmp(mount->path, target) == 0 && strcmp(mount->served_by, "scanned-bind") == 0)
            return true;
    return false;
}

/* In a bound folder, what was hidden at the start comes back if the host makes its folder anew. A
 * guest has no way to the host's sockets. Where a mount holds the project, the job has its
 * workspace in that place. */
static bool may_be_in_sight(const struct job *job, const struct mounted_file *file)
{
    const struct boundary_facts *facts = &job->boundary->facts;
    const char *top = job->options.plan->project.top, *target = mount_of(job, file)->target;
    AUTO_FREE char *in_job = path_join(target, file->path);
    if ((top && path_within(top, target) && path_within(in_job, top)) ||
        (is_channel(file) && facts->engine.description))
        return false;
    return is_bound(facts, target) ||
           !(is_channel(file) || mounted_files_have(&job->mount_watch.at_start, file));
}

static void note(struct job *job, const struct mounted_file *file, int cause)
{
    AUTO_FREE char *in_job = path_join(mount_of(job, file)->target, file->path);
    bool is_news = !cause;
    if (cause && mounted_files_have(&job->mount_watch.at_start, file))
        return;
    VECTOR_EACH (known, &job->inputs.left_out)
        is_news = is_news && strcmp(*known, in_job) != 0;
    if (is_news)
        strings_add(&job->inputs.left_out, in_job);
    if (!mount_of(job, file)->is_toolchain || !is_in_packages(file->path))
        late_files_note(&job->late, &(struct unwanted_file){ in_job, file->kind }, cause);
}

static void tell_trouble(struct job *job)
{
    struct mount_watch *watch = &job->mount_watch;
    if (!*watch->trouble.text || watch->has_told_trouble)
        return;
    watch->has_told_trouble = true;
    AUTO_FREE char *text =
        xformat("a search for new credential files failed, so the job may have read one: %s",
                watch->trouble.text);
    strings_add(&job->late.untold, text);
    strings_add(&job->boundary->facts.weaknesses, text);
}

/* All are covered each time, since a cover goes when the host replaces a file of a bound folder. */
static void take_found(struct job *job, bool is_running)
{
    struct mounted_files *found = &job->mount_watch.found;
    uint64_t changed = take_changes(&job->mount_watch);
    VECTOR(const struct mounted_file *) late = { 0 };
    VECTOR(struct cover) covers = { 0 };
    VECTOR_EACH (file, found) {
        if (!may_be_in_sight(job, file))
            continue;
        if (strcmp(file->kind, secret_unchecked.kind) == 0) {
            error_set(&job->mount_watch.trouble, "cordon-scan did not judge %s", file->path);
            continue;
        }
        *VECTOR_ADD(&late) = file;
        *VECTOR_ADD(&covers) = (struct cover){ { file->mount, file->path }, ENOENT };
    }
    if (is_running)
        job->boundary->kind->update_mounts(job->boundary, changed, covers.items, covers.count);
    for (size_t i = 0; i < covers.count; i++)
        note(job, late.items[i], covers.items[i].cause);
    free(late.items);
    free(covers.items);
    mounted_files_free(found);
    tell_trouble(job);
}

static void *search_in_thread(void *context)
{
    struct job *job = context;
    search_again(job, job->mount_watch.cancel_fd);
    return NULL;
}

static void cancel_thread(struct mount_watch *watch)
{
    if (!watch->is_searching)
        return;
    eventfd_write(watch->cancel_fd, 1);
    pthread_join(watch->thread, NULL);
    close_fd(&watch->cancel_fd);
    watch->is_searching = false;
}

/* For somebody who waits. */
static void search_briefly(struct job *job)
{
    const struct itimerspec patience = { .it_value.tv_nsec = SLOWEST_AWAITED_MS * 1000000L };
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &patience, NULL);
    if (job->mount_watch.took_ms > SLOWEST_AWAITED_MS || !search_again(job, timer))
        return;
    error_set(&job->mount_watch.trouble, "it did not end within half a second");
    job->mount_watch.due_ms = clock_steady_ms();
}

static uint64_t named_folders(const struct plan *plan)
{
    uint64_t bits = 0;
    VECTOR_EACH (mount, &plan->mounts)
        if (mount->is_folder && !mount->is_toolchain && !mount->cache)
            bits |= MOUNT_BIT(mount - plan->mounts.items);
    return bits;
}

/* A search can be overdue, since a server's idle sandboxes get none. The folders that the user
 * named are looked up afresh in any case: one may be too large to search now. */
void job_catch_up_on_mounts(struct job *job)
{
    struct mount_watch *watch = &job->mount_watch;
    const struct plan *plan = job->options.plan;
    uint64_t named = named_folders(plan);
    bool is_overdue = plan->mounts.count && !watch->is_searching &&
                      clock_steady_ms() >= watch->due_ms + REFRESH_EVERY_MS;
    if (!is_overdue && !(named && watch->is_quick)) {
        job->boundary->kind->update_mounts(job->boundary, named, NULL, 0);
        return;
    }
    cancel_thread(watch);
    search_briefly(job);
    watch->sources.changed |= named;
    take_found(job, true);
}

void job_watch_mounts(struct job *job, uint64_t now)
{
    struct mount_watch *watch = &job->mount_watch;
    const struct plan *plan = job->options.plan;
    if (watch->is_searching) {
        if (pthread_tryjoin_np(watch->thread, NULL) != 0)
            return;
        watch->is_searching = false;
        take_found(job, true);
    } else if (plan->mounts.count && now >= watch->due_ms && job_is_in_use(job)) {
        if (watch->cancel_fd < 0)
            watch->cancel_fd = eventfd(0, EFD_CLOEXEC);
        watch->is_searching = watch->cancel_fd >= 0 &&
                              pthread_create(&watch->thread, NULL, search_in_thread, job) == 0;
    }
}

void job_end_mount_watch(struct job *job)
{
    struct mount_watch *watch = &job->mount_watch;
    cancel_thread(watch);
    if (job->ran && !job->options.is_prepared && job->options.plan->mounts.count &&
        job->wall_ms > SEARCH_FACTOR * (watch->took_ms + 1))
        search_briefly(job);
    take_found(job, false);
    mounted_files_free(&watch->at_start);
    mount_sources_close(&watch->sources);
    close_fd(&watch->cancel_fd);
}
