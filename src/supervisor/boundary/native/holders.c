#include "supervisor/boundary/native/holders.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/mounts.h"

/* Stands in for a descriptor of the namespace file system. */
#define NSFS_ROOT (-10003)

#define MOST_RECENT 256

union handle {
    struct file_handle header;
    unsigned char bytes[sizeof(struct file_handle) + sizeof((struct namespace_mark){ 0 }.handle)];
};

static bool handle_opens(const struct namespace_mark *mark)
{
    union handle handle = { .header = { mark->handle_size, mark->handle_type } };
    memcpy(handle.bytes + sizeof(handle.header), mark->handle, sizeof(mark->handle));
    AUTO_CLOSE int fd = open_by_handle_at(NSFS_ROOT, &handle.header, O_RDONLY | O_CLOEXEC);
    return fd >= 0;
}

static void read_mark(int fd, struct namespace_mark *mark)
{
    struct stat status;
    *mark = (struct namespace_mark){ .inode = fstat(fd, &status) < 0 ? 0 : status.st_ino };
    union handle handle = { .header = { .handle_bytes = sizeof(mark->handle) } };
    int mount_id;
    if (name_to_handle_at(fd, "", &handle.header, &mount_id, AT_EMPTY_PATH) < 0)
        return;
    mark->handle_type = handle.header.handle_type;
    mark->handle_size = handle.header.handle_bytes;
    memcpy(mark->handle, handle.bytes + sizeof(handle.header), mark->handle_size);
}

void namespace_mark(int fd, struct namespace_mark *mark)
{
    read_mark(fd, mark);
    mark->opens = mark->handle_size && handle_opens(mark);
}

json_t *namespace_mark_save(const struct namespace_mark *mark)
{
    json_t *bytes = json_array();
    for (unsigned i = 0; i < mark->handle_size; i++)
        json_array_append_new(bytes, json_integer(mark->handle[i]));
    return json_pack("{sI si so sb}", "inode", (json_int_t)mark->inode, "type", mark->handle_type,
                     "handle", bytes, "opens", mark->opens);
}

void namespace_mark_load(const json_t *saved, struct namespace_mark *mark)
{
    const json_t *bytes = json_object_get(saved, "handle");
    *mark = (struct namespace_mark){
        .inode = (uint64_t)json_count(saved, "inode"),
        .handle_type = (int)json_count(saved, "type"),
        .opens = json_is_true(json_object_get(saved, "opens")),
    };
    for (size_t i = 0; i < json_array_size(bytes) && i < sizeof(mark->handle); i++)
        mark->handle[mark->handle_size++] =
            (unsigned char)json_integer_value(json_array_get(bytes, i));
}

static struct observation ask_kernel(const char *name, const struct namespace_mark *mark)
{
    /* A program that lists namespaces holds each for a moment. */
    for (int tries = 0; handle_opens(mark); tries++) {
        if (tries == 50)
            return observe(VERDICT_FAIL, "something still holds %s", name);
        sleep_ms(10);
    }
    if (errno != ESTALE)
        return observe(VERDICT_UNKNOWN, "cannot ask about %s: %s", name, strerror(errno));
    return observe(VERDICT_PASS, "the kernel has no holder of %s: its handle is stale", name);
}

struct hunt {
    const struct namespace_mark *mark;
    const char *kind, *name;
    bool pinned; /* we hold it, so its inode is no other namespace's */
    int proc_fd;
};

static bool link_is(int dir_fd, const char *path, const char *expected)
{
    char target[64] = "";
    return readlinkat(dir_fd, path, target, sizeof(target) - 1) > 0 && !strcmp(target, expected);
}

static bool can_be_sure(const struct hunt *hunt)
{
    return hunt->pinned || hunt->mark->handle_size;
}

static bool leads_to_it(const struct hunt *hunt, int dir_fd, const char *path)
{
    if (!link_is(dir_fd, path, hunt->name))
        return false;
    if (hunt->pinned || !hunt->mark->handle_size)
        return true;
    struct namespace_mark found;
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    read_mark(fd, &found);
    return memcmp(found.handle, hunt->mark->handle, sizeof(found.handle)) == 0;
}

/* Where the inode may be a newer job's, its supervisor's descriptor and its processes, which have a
 * PID namespace of their own, must not count. What entered from outside is in ours. */
static bool is_holder(const struct hunt *hunt, long pid)
{
    char path[64], own_pids[64] = "";
    snprintf(path, sizeof(path), "%ld/ns/%s", pid, hunt->kind);
    bool inside = leads_to_it(hunt, hunt->proc_fd, path);
    snprintf(path, sizeof(path), can_be_sure(hunt) ? "%ld/fd" : "%ld/ns/pid", pid);
    if (!can_be_sure(hunt))
        return inside &&
               readlinkat(hunt->proc_fd, "self/ns/pid", own_pids, sizeof(own_pids) - 1) > 0 &&
               link_is(hunt->proc_fd, path, own_pids);
    AUTO_CLOSEDIR DIR *fds = inside || pid == getpid() ? NULL : folder_open(hunt->proc_fd, path);
    for (struct dirent *entry; fds && (entry = folder_next(fds));)
        if (leads_to_it(hunt, dirfd(fds), entry->d_name))
            return true;
    return inside;
}

/* PIDs rise, so the processes since a recent one can be tried without listing them all. */
static long find_holder(const struct hunt *hunt, pid_t *since)
{
    uint64_t newest = 0;
    if (*since && read_number(hunt->proc_fd, "sys/kernel/ns_last_pid", &newest) == 0 &&
        newest - (uint64_t)*since < MOST_RECENT) {
        for (long pid = *since + 1; pid <= (long)newest; pid++)
            if (is_holder(hunt, pid))
                return pid;
        return 0;
    }
    *since = 0;
    AUTO_CLOSEDIR DIR *proc = folder_open(hunt->proc_fd, ".");
    for (struct dirent *entry; proc && (entry = folder_next(proc));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_holder(hunt, pid))
            return pid;
    }
    return errno ? -1 : 0;
}

static struct observation search(const struct hunt *hunt, pid_t since)
{
    struct error err;
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    long holder = find_holder(hunt, &since);
    /* Another job's search, or a child on its way to exec, holds it for a moment. */
    for (int tries = 0; holder > 0 && tries < 20; tries++) {
        sleep_ms(10);
        holder = find_holder(hunt, &since);
    }
    if (holder < 0 || mount_table_read(&mounts, &err) < 0)
        return observe(VERDICT_UNKNOWN, "cannot search /proc for %s", hunt->name);
    if (holder)
        return observe(can_be_sure(hunt) ? VERDICT_FAIL : VERDICT_UNKNOWN, "process %ld holds %s",
                       holder, hunt->name);
    VECTOR_EACH (mount, &mounts.entries)
        if (strcmp(mount->root, hunt->name) == 0)
            return observe(hunt->pinned ? VERDICT_FAIL : VERDICT_UNKNOWN, "%s is mounted at %s",
                           hunt->name, mount->path);
    return observe(VERDICT_PASS, "%s is not mounted, and no process %s holds it", hunt->name,
                   since ? "started since the job" : "that this user can see");
}

struct observation namespace_released(const char *kind, const struct namespace_mark *mark, int *fd,
                                      pid_t since)
{
    AUTO_CLOSE int hold = take_fd(fd);
    AUTO_FREE char *name = xformat("%s:[%" PRIu64 "]", kind, mark->inode);
    if (mark->opens) {
        close_fd(&hold);
        return ask_kernel(name, mark);
    }
    AUTO_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return search(&(struct hunt){ mark, kind, name, hold >= 0, proc }, since);
}
