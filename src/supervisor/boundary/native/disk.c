/* What a job writes to the disk: its caches, and a scratch that is its alone and goes with it. Both
 * are folders in the state folder. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/boundary/native/native.h"

/* Room that is given back when the job ends, so that its work can be kept on a disk that is full.
 */
#define BALLAST "ballast"
#define MOST_BALLAST (32 * MIB)
/* The folders that the job is given, and those of its overlays. */
#define OWN_INODES 64

int native_place_disk(struct native *native, struct error *err)
{
    const struct boundary_order *order = &native->boundary.order;
    if (order->plan->scratch != SCRATCH_DISK)
        return 0;
    AUTO_FREE char *state = realpath(fd_path(order->state->fd).text, NULL);
    if (!state)
        return error_errno(err, "find %s", order->state->path);
    native->disk_path = xformat("%s/" SCRATCH_FOLDER "/%s", state, order->id);
    return 0;
}

static int make_folder(struct native *native, struct error *err)
{
    const struct boundary_order *order = &native->boundary.order;
    uid_t job = native->boundary.facts.host_uid;
    AUTO_CLOSE int all = state_folder(order->state, SCRATCH_FOLDER, err);
    if (all < 0)
        return -1;
    if (mkdirat(all, order->id, 0700) < 0 ||
        (native->disk_fd = open_beneath(all, order->id, O_RDONLY | O_DIRECTORY, 0)) < 0 ||
        (native->maps_other_user && fchown(native->disk_fd, job, job) < 0)) {
        error_errno(err, "make %s", native->disk_path);
        return state_advise(order->state, err);
    }
    return 0;
}

/* Not every file system can set room aside, and a job runs without it. */
static uint64_t lay_ballast(const struct native *native)
{
    struct statvfs room;
    AUTO_CLOSE int fd = open_beneath(native->disk_fd, BALLAST, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || fstatvfs(fd, &room) < 0)
        return 0;
    uint64_t size = MIN(MOST_BALLAST, (uint64_t)room.f_bavail * room.f_frsize / 4);
    return fallocate(fd, 0, 0, (off_t)size) == 0 ? size : 0;
}

int native_lay_out_disk(struct native *native, struct error *err)
{
    const uint64_t *limits = native->boundary.order.plan->limits.of;
    if (make_folder(native, err) < 0)
        return -1;
    struct disk_use own = { lay_ballast(native) + OWN_INODES * (uint64_t)getpagesize(),
                            OWN_INODES };
    struct disk_use limit = { limits[LIMIT_DISK] + own.bytes, limits[LIMIT_INODES] + own.inodes };
    if (disk_watch_start(&native->disk_watch, native->disk_fd, limit, own, err) < 0)
        return -1;
    struct step_header step = { .kind = STEP_HOST_FOLDER };
    if (native_hand_folder(native, native->disk_path, HAND_WRITABLE, &step, err) < 0)
        return -1;
    feed_step(&native->boundary.feed, step, ON_DISK, native->disk_path);
    return 0;
}

static enum tree_step give_entry(void *job, const struct tree_entry *entry, struct error *err)
{
    uid_t owner = *(const uid_t *)job;
    if (entry->unlisted ||
        fchownat(entry->parent_fd, entry->name, owner, owner, AT_SYMLINK_NOFOLLOW) == 0)
        return TREE_ENTER;
    return error_errno(err, "give the job %s", entry->path);
}

/* Each of root's jobs is another user on the host. */
static int give_cache(const struct native *native, int fd, struct error *err)
{
    uid_t job = native->boundary.facts.host_uid;
    if (!native->maps_other_user)
        return 0;
    return fchown(fd, job, job) < 0 ? error_errno(err, "give it to the job")
                                    : tree_walk(fd, give_entry, &job, err);
}

int native_serve_cache(struct native *native, const struct path_grant *cache, struct error *err)
{
    struct boundary *boundary = &native->boundary;
    struct disk_use limit = { boundary->order.plan->cache_size, UINT64_MAX };
    struct disk_use used = { boundary->cache_bytes.items[native->caches.count] };
    struct step_header step = { .kind = STEP_SERVE };
    int fd = open_canonical(cache->source, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return error_errno(err, "open the cache %s", cache->cache);
    struct watched_cache *watched = VECTOR_ADD(&native->caches);
    watched->name = cache->cache;
    if (disk_watch_start(&watched->watch, fd, limit, used, err) < 0 ||
        give_cache(native, fd, err) < 0 ||
        native_hand_folder(native, cache->source, HAND_WRITABLE, &step, err) < 0)
        return error_context(err, "the cache %s", cache->cache);
    step.flags |= SERVE_WRITABLE;
    feed_step(&boundary->feed, step, cache->target + 1, cache->source);
    native_note_mount(native, cache->target, true, "cache");
    return 0;
}

static int sample_caches(struct native *native, struct error *err)
{
    VECTOR_EACH (cache, &native->caches) {
        /* A scratch on disk is charged for the files that have no name. */
        if (disk_watch_sample(&cache->watch, native->disk_fd < 0 ? native->proc_fd : -1, err) < 0)
            return -1;
        if (cache->watch.used.bytes <= cache->watch.limit.bytes)
            continue;
        error_set(err, "stopped the job, as its cache %s is past its cap (%s)", cache->name,
                  amount_format(cache->watch.limit.bytes, UNIT_BYTES).text);
        return error_classify(err, ERROR_LIMIT, REMEDY_RAISE_LIMIT, "cache-size");
    }
    return 0;
}

int native_sample_disk(struct native *native, struct error *err)
{
    struct disk_watch *watch = &native->disk_watch;
    struct boundary_usage *usage = &native->boundary.usage;
    if (sample_caches(native, err) < 0)
        return -1;
    if (native->disk_fd < 0)
        return 0;
    int result = disk_watch_sample(watch, native->proc_fd, err);
    usage->hit[LIMIT_DISK] |= watch->used.bytes > watch->limit.bytes;
    usage->hit[LIMIT_INODES] |= watch->used.inodes > watch->limit.inodes;
    return result;
}

void native_make_room(const struct native *native)
{
    if (native->disk_fd < 0)
        return;
    unlinkat(native->disk_fd, BALLAST, 0);
    for (const struct writable_folder *folder = writable_folders + 1;
         folder->path && native->init_reaped; folder++)
        tree_remove(native->disk_fd, folder->in_scratch);
}

void boundary_remove_disk(const struct state *state, const char *id, struct cleanup *cleanup)
{
    struct observation *layer = &cleanup->checks[CLEANUP_WRITABLE_LAYER], in_memory = *layer;
    AUTO_CLOSE int all = open_beneath(state->fd, SCRATCH_FOLDER, O_PATH | O_DIRECTORY, 0);
    if ((all < 0 || faccessat(all, id, F_OK, AT_SYMLINK_NOFOLLOW) < 0) && errno == ENOENT)
        return;
    AUTO_FREE char *note = xformat(RESCUE_NOTE, id);
    if (faccessat(state->fd, note, F_OK, 0) == 0)
        *layer =
            observe(VERDICT_FAIL, "it has work that could not be kept, and stays for cordon gc");
    else if (tree_remove(all, id) < 0 || faccessat(all, id, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        *layer = observe(VERDICT_FAIL, "cannot remove %s/" SCRATCH_FOLDER "/%s: %s", state->path,
                         id, strerror(errno));
    else
        *layer =
            observe(in_memory.verdict, "its folder on the disk is gone, and %s", in_memory.seen);
}
