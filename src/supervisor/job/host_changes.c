/* Lets a running job follow the host where no search of a folder shows a change: in the system's
 * folders, and in a mount of one file. */
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/reference.h"

const char *const system_paths[] = {
    "/etc/ld.so.cache",
    "/etc",
    "/usr/bin",
    "/usr/lib",
    "/usr/local/bin",
    "/var/lib/dpkg/status",
    "/var/lib/rpm",
    "/var/lib/pacman/local",
    NULL,
};

static uint64_t stamp_system(const struct plan *plan)
{
    uint64_t stamp = 0;
    struct stat status;
    for (const char *const *path = system_paths; *path; path++)
        if (strcmp(plan->image, IMAGE_HOST) == 0 && stat(*path, &status) == 0)
            stamp += time_ns(status.st_ctim);
    return stamp;
}

void job_begin_following_host(struct job *job)
{
    struct host_changes *changes = &job->host_changes;
    changes->system_stamp = stamp_system(job->options.plan);
    changes->due_ms = clock_steady_ms() + REFRESH_EVERY_MS;
    VECTOR_EACH (mount, &job->options.plan->mounts)
        *VECTOR_ADD(&changes->files) = (struct shown_file){ mount->inode };
}

/* What lies beneath the file shows for a moment, and there it may be a credential file. */
static bool lies_in_other_mount(const struct plan *plan, const struct path_grant *mount)
{
    VECTOR_EACH (other, &plan->mounts)
        if (other->is_folder && path_within(mount->target, other->target))
            return true;
    return false;
}

static int show_newer_file(struct job *job, const struct path_grant *newer, ino_t shown,
                           struct error *err)
{
    if (!job->boundary->kind->replace_file)
        return error_set(err, "a guest keeps the file that it started with");
    if (lies_in_other_mount(job->options.plan, newer))
        return error_set(err, "it lies in another mount");
    if (paths_vet_file(job->options.plan, newer, err) < 0)
        return -1;
    return job->boundary->kind->replace_file(job->boundary, newer, shown, err);
}

/* An editor saves by putting a new file in the place of the old one, which the mount stays with. */
static void follow_file(struct job *job, const struct path_grant *mount, struct shown_file *shown)
{
    struct stat status;
    struct error err;
    AUTO_CLOSE int fd = open_canonical(mount->source, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_ino == shown->inode || time_ns(status.st_ctim) == shown->refused_ns)
        return;
    struct path_grant newer = *mount;
    newer.device = status.st_dev;
    newer.inode = status.st_ino;
    if (show_newer_file(job, &newer, shown->inode, &err) == 0) {
        shown->inode = status.st_ino;
        return;
    }
    shown->refused_ns = time_ns(status.st_ctim);
    strings_take(&job->late.untold,
                 xformat("the job does not get the new %s: %s", mount->given, err.text));
}

void job_follow_host(struct job *job)
{
    struct host_changes *changes = &job->host_changes;
    const struct plan *plan = job->options.plan;
    uint64_t stamp = stamp_system(plan);
    changes->due_ms = clock_steady_ms() + REFRESH_EVERY_MS;
    if (stamp != changes->system_stamp)
        job->boundary->kind->update_mounts(job->boundary, SYSTEM_BIT, NULL, 0);
    changes->system_stamp = stamp;
    for (size_t i = 0; i < changes->files.count; i++)
        if (!plan->mounts.items[i].is_folder)
            follow_file(job, &plan->mounts.items[i], &changes->files.items[i]);
}
