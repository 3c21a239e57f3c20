/* Counting a build's files takes long, and asking for the file system's free room does not. So the
 * files are counted when enough room has gone for the job to be past its limit, and now and then in
 * case another program has freed as much. */
#include "supervisor/limits/disk_watch.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "base/units.h"

#define LEAST_PAUSE_MS 5000
/* Between two counts lie this many times the time of one. */
#define PAUSE_FACTOR 100
#define MOST_KEPT_FREE GIB
#define MOST_INODES_KEPT_FREE 10000

struct count {
    struct disk_use use;
    bool is_whole;
};

static enum tree_step add_entry(void *context, const struct tree_entry *entry, struct error *err)
{
    struct count *count = context;
    const struct stat *status = &entry->status;
    (void)err;
    /* An overlay's own folder has no permissions, and holds only a copy on its way. */
    if (entry->unlisted) {
        count->is_whole &= fnmatch("overlay-?-work/work", entry->path, 0) == 0;
        return TREE_SKIP;
    }
    count->use.inodes++;
    count->use.bytes += (uint64_t)status->st_blocks * 512 /
                        (S_ISREG(status->st_mode) ? MAX(status->st_nlink, 1) : 1);
    return TREE_ENTER;
}

bool disk_count(int folder_fd, struct disk_use *use)
{
    struct count count = { .is_whole = true };
    struct error unused;
    bool walked = tree_walk(folder_fd, add_entry, &count, &unused) == 0;
    *use = count.use;
    return walked && count.is_whole;
}

static int by_inode(const void *first, const void *second)
{
    const struct stat *a = first, *b = second;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

/* Files that have lost their names, and are still open. */
static void add_nameless(int proc_fd, struct disk_use *use)
{
    VECTOR(struct stat) found = { 0 };
    AUTO_CLOSEDIR DIR *processes = folder_open(proc_fd, ".");
    for (struct dirent *process; processes && (process = folder_next(processes));) {
        AUTO_FREE char *path = path_join(process->d_name, "fd");
        AUTO_CLOSEDIR DIR *fds = isdigit((unsigned char)*path) ? folder_open(proc_fd, path) : NULL;
        struct stat status;
        char target[sizeof("/memfd:")] = "";
        for (struct dirent *fd; fds && (fd = folder_next(fds));)
            if (fstatat(dirfd(fds), fd->d_name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                !status.st_nlink &&
                readlinkat(dirfd(fds), fd->d_name, target, sizeof(target) - 1) > 0 &&
                strcmp(target, "/memfd:") != 0)
                *VECTOR_ADD(&found) = status;
    }
    VECTOR_SORT(&found, by_inode);
    VECTOR_EACH (file, &found) {
        if (file > found.items && file->st_ino == file[-1].st_ino)
            continue;
        use->bytes += (uint64_t)file->st_blocks * 512;
        use->inodes++;
    }
    free(found.items);
}

static int read_free(const struct disk_watch *watch, struct disk_use *free, struct error *err)
{
    struct statvfs system;
    if (fstatvfs(watch->folder_fd, &system) < 0)
        return error_errno(err, "measure the disk that the job writes to");
    *free = (struct disk_use){ (uint64_t)system.f_bavail * system.f_frsize, system.f_favail };
    return 0;
}

int disk_watch_start(struct disk_watch *watch, int folder_fd, struct disk_use limit,
                     struct disk_use used, struct error *err)
{
    *watch = (struct disk_watch){ folder_fd, limit, used,
                                  .count_at_ms = clock_steady_ms() + LEAST_PAUSE_MS };
    if (read_free(watch, &watch->free_at_start, err) < 0)
        return -1;
    watch->free_at_count = watch->free_at_start;
    return 0;
}

/* The most that the job can have, if all the room that has gone since the last count is its. */
static struct disk_use at_most(const struct disk_watch *watch, struct disk_use free)
{
    const struct disk_use *before = &watch->free_at_count;
    return (struct disk_use){ watch->used.bytes + before->bytes - MIN(before->bytes, free.bytes),
                              watch->used.inodes + before->inodes -
                                  MIN(before->inodes, free.inodes) };
}

/* A job can close a folder to its owner. What cannot be counted is taken at its most. */
static void count(struct disk_watch *watch, int proc_fd, struct disk_use free)
{
    struct disk_use most = at_most(watch, free), seen;
    uint64_t began = clock_steady_ms();
    if (!disk_count(watch->folder_fd, &seen))
        seen = (struct disk_use){ MAX(seen.bytes, most.bytes), MAX(seen.inodes, most.inodes) };
    else if (proc_fd >= 0)
        add_nameless(proc_fd, &seen);
    watch->used = seen;
    watch->free_at_count = free;
    uint64_t now = clock_steady_ms();
    watch->count_at_ms = now + MAX(LEAST_PAUSE_MS, (now - began) * PAUSE_FACTOR);
}

int disk_watch_sample(struct disk_watch *watch, int proc_fd, struct error *err)
{
    struct disk_use free;
    if (read_free(watch, &free, err) < 0)
        return -1;
    struct disk_use most = at_most(watch, free);
    if (most.bytes > watch->limit.bytes || most.inodes > watch->limit.inodes ||
        clock_steady_ms() >= watch->count_at_ms)
        count(watch, proc_fd, free);
    if (free.bytes < MIN(MOST_KEPT_FREE, watch->free_at_start.bytes / 8))
        error_set(err, "stopped the job, as the disk that it writes to has only %s left",
                  size_format_roughly(free.bytes).text);
    else if (free.inodes < MIN(MOST_INODES_KEPT_FREE, watch->free_at_start.inodes / 8))
        error_set(err, "stopped the job, as the disk that it writes to has only %s inodes left",
                  amount_format(free.inodes, UNIT_COUNT).text);
    else
        return 0;
    return error_advise(err, "make room there, or set CORDON_STATE to a folder on a larger disk");
}
