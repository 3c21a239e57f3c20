#include "boundary/native/holders.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/mounts.h"

/* Stands in for a descriptor of the namespace file system. */
#define NSFS_ROOT (-10003)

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

void namespace_mark(int fd, struct namespace_mark *mark)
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
    if (!handle_opens(mark))
        mark->handle_size = 0;
}

json_t *namespace_mark_save(const struct namespace_mark *mark)
{
    json_t *bytes = json_array();
    for (unsigned i = 0; i < mark->handle_size; i++)
        json_array_append_new(bytes, json_integer(mark->handle[i]));
    return json_pack("{sI si so}", "inode", (json_int_t)mark->inode, "type", mark->handle_type,
                     "handle", bytes);
}

void namespace_mark_load(const json_t *saved, struct namespace_mark *mark)
{
    const json_t *bytes = json_object_get(saved, "handle");
    *mark = (struct namespace_mark){
        .inode = (uint64_t)json_integer_value(json_object_get(saved, "inode")),
        .handle_type = (int)json_integer_value(json_object_get(saved, "type")),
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

static bool link_is(int proc_fd, long pid, const char *kind, const char *expected)
{
    char path[64], target[64] = "";
    snprintf(path, sizeof(path), "%ld/ns/%s", pid, kind);
    return readlinkat(proc_fd, path, target, sizeof(target) - 1) > 0 && !strcmp(target, expected);
}

/* Without our own hold the inode may be a newer job's by now. Those have PID namespaces of their
 * own, and what entered from outside is in ours. */
static long find_member(DIR *proc, const char *kind, const char *name, bool pinned, pid_t since)
{
    char own_pids[64] = "";
    if (!pinned && readlinkat(dirfd(proc), "self/ns/pid", own_pids, sizeof(own_pids) - 1) < 0)
        return -1;
    uint64_t newest = 0;
    if (since && (read_number(dirfd(proc), "sys/kernel/ns_last_pid", &newest) < 0 ||
                  newest < (uint64_t)since))
        since = 0;
    for (struct dirent *entry; (entry = folder_next(proc));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > since && (!since || (uint64_t)pid <= newest) &&
            link_is(dirfd(proc), pid, kind, name) &&
            (pinned || link_is(dirfd(proc), pid, "pid", own_pids)))
            return pid;
    }
    return errno ? -1 : 0;
}

static struct observation search(const char *kind, const char *name, bool pinned, pid_t since)
{
    struct error err;
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    AUTO_CLOSEDIR DIR *proc = folder_open(AT_FDCWD, "/proc");
    long member = proc ? find_member(proc, kind, name, pinned, since) : -1;
    if (member < 0 || mount_table_read(&mounts, &err) < 0)
        return observe(VERDICT_UNKNOWN, "cannot search /proc for %s", name);
    enum verdict held = pinned ? VERDICT_FAIL : VERDICT_UNKNOWN;
    if (member)
        return observe(held, "process %ld is in %s", member, name);
    VECTOR_EACH (mount, &mounts.entries)
        if (strcmp(mount->root, name) == 0)
            return observe(held, "%s is mounted at %s", name, mount->path);
    return observe(VERDICT_PASS, "%s is not mounted, and no process %s is in it", name,
                   since ? "started since the job" : "that this user can see");
}

struct observation namespace_released(const char *kind, const struct namespace_mark *mark, int *fd,
                                      pid_t since)
{
    AUTO_CLOSE int hold = take_fd(fd);
    AUTO_FREE char *name = xformat("%s:[%" PRIu64 "]", kind, mark->inode);
    if (!mark->handle_size)
        return search(kind, name, hold >= 0, since);
    close_fd(&hold);
    return ask_kernel(name, mark);
}
