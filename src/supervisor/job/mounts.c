/* Keeps the credential files in a job's mounts from it. Those that are there at the start are left
 * out. A thread searches again while the job runs, and what it finds is covered. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/usual.h"
#include "supervisor/job/steps.h"
#include "supervisor/workspace/credential_files.h"

/* A job's end does not wait for a search that takes longer. */
#define SLOWEST_LAST_SEARCH_MS 500

static const struct path_grant *mount_of(const struct job *job, const struct mounted_file *file)
{
    return &job->options.plan->mounts.items[file->mount];
}

/* An overlay makes these harmless, and a folder that is bound is refused if it has one. */
static bool is_channel(const struct mounted_file *file)
{
    return strcmp(file->kind, KIND_CHANNEL) == 0;
}

static int search(struct job *job, int cancel_fd, struct mounted_files *found, struct error *err)
{
    struct mount_watch *watch = &job->mount_watch;
    uint64_t began = clock_steady_ms();
    int result = mounts_search(job->options.plan, job->options.state, cancel_fd, found, err);
    watch->took_ms = clock_steady_ms() - began;
    watch->due_ms = began + REFRESH_EVERY_MS + LOOKING_FACTOR * watch->took_ms;
    return result;
}

int job_screen_mounts(struct job *job, struct error *err)
{
    struct withheld_files withheld = { 0 };
    if (search(job, job->options.signal_fd, &job->mount_watch.at_start, err) < 0)
        return -1;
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
    withheld_files_tell(&withheld, &job->inputs);
    return 0;
}

/* A guest has no way to the host's sockets. */
static bool shows_channels(const struct boundary_facts *facts, const char *target)
{
    VECTOR_EACH (mount, &facts->mounts)
        if (strcmp(mount->path, target) == 0 && strcmp(mount->served_by, "scanned-bind") == 0)
            return !facts->engine.description;
    return false;
}

/* Where a mount holds the project, the job has its workspace in that place. */
static bool is_late(const struct job *job, const struct mounted_file *file)
{
    const char *top = job->options.plan->project.top, *target = mount_of(job, file)->target;
    AUTO_FREE char *in_job = path_join(target, file->path);
    if (top && path_within(top, target) && path_within(in_job, top))
        return false;
    return is_channel(file) ? shows_channels(&job->boundary->facts, target)
                            : !mounted_files_have(&job->mount_watch.at_start, file);
}

static void note(struct job *job, const struct mounted_file *file, int cause)
{
    AUTO_FREE char *in_job = path_join(mount_of(job, file)->target, file->path);
    bool is_news = !cause;
    VECTOR_EACH (known, &job->inputs.left_out)
        is_news = is_news && strcmp(*known, in_job) != 0;
    if (is_news)
        strings_add(&job->inputs.left_out, in_job);
    if (!mount_of(job, file)->is_toolchain || !is_in_packages(file->path))
        late_files_note(&job->late, &(struct unwanted_file){ in_job, file->kind }, cause);
}

/* All are covered each time, since a cover goes when the host replaces a file of a bound folder. */
static void take_found(struct job *job, bool is_running)
{
    struct mounted_files *found = &job->mount_watch.found;
    VECTOR(const struct mounted_file *) late = { 0 };
    VECTOR(struct cover) covers = { 0 };
    VECTOR_EACH (file, found) {
        if (!is_late(job, file))
            continue;
        *VECTOR_ADD(&late) = file;
        *VECTOR_ADD(&covers) = (struct cover){ { file->mount, file->path }, ENOENT };
    }
    if (is_running && covers.count)
        job->boundary->kind->cover(job->boundary, covers.items, covers.count);
    for (size_t i = 0; i < covers.count; i++)
        note(job, late.items[i], covers.items[i].cause);
    free(late.items);
    free(covers.items);
    mounted_files_free(found);
}

static void *search_again(void *context)
{
    struct job *job = context;
    search(job, job->mount_watch.cancel_fd, &job->mount_watch.found, &(struct error){ 0 });
    return NULL;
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
    } else if (plan->mounts.count && now >= watch->due_ms && !job->options.is_prepared &&
               !(plan->for_server && job->boundary->usage.is_quiet)) {
        if (watch->cancel_fd < 0)
            watch->cancel_fd = eventfd(0, EFD_CLOEXEC);
        watch->is_searching =
            watch->cancel_fd >= 0 && pthread_create(&watch->thread, NULL, search_again, job) == 0;
    }
}

void job_end_mount_watch(struct job *job)
{
    struct mount_watch *watch = &job->mount_watch;
    if (watch->is_searching) {
        eventfd_write(watch->cancel_fd, 1);
        pthread_join(watch->thread, NULL);
    }
    if (job->ran && !job->options.is_prepared && watch->took_ms <= SLOWEST_LAST_SEARCH_MS &&
        job->wall_ms > LOOKING_FACTOR * (watch->took_ms + 1))
        search(job, job->options.signal_fd, &watch->found, &(struct error){ 0 });
    take_found(job, false);
    mounted_files_free(&watch->at_start);
    close_fd(&watch->cancel_fd);
}
