/* What every kind of boundary has. */
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "supervisor/boundary/boundary.h"

#define MOST_KEPT_FOR_COMMANDS (32 * MIB)

const struct writable_folder writable_folders[] = {
    { JOB_WORKSPACE, "workspace", 0755 }, { "/tmp", "tmp", 01777 },
    { "/var/tmp", "var-tmp", 01777 },     { "/dev/shm", "shm", 01777, true },
    { JOB_HOME, "home", 0700 },           { 0 },
};

/* Files count as memory. If they took all of a session's, no command could run to remove them. */
uint64_t boundary_room_for_files(const struct plan *plan)
{
    uint64_t disk = plan->limits.of[LIMIT_DISK], memory = plan->limits.of[LIMIT_MEMORY];
    return plan->for_session && plan->scratch != SCRATCH_DISK
               ? MIN(disk, memory - MIN(memory / 4, MOST_KEPT_FOR_COMMANDS))
               : disk;
}

char *boundary_stored_path(const struct plan *plan, const char *path)
{
    const char *in_git = path_below(path, GIT_NAME);
    if (!plan->project.repository)
        return xstrdup(path);
    return in_git ? path_join("repository", in_git) : path_join("tree", path);
}

bool boundary_awaits_writers(const struct boundary *boundary)
{
    const struct boundary_order *order = &boundary->order;
    return order->wants_workspace && !order->plan->for_session && !order->hosting;
}

bool boundary_has_door(const struct boundary *boundary, const struct boundary_door *door)
{
    VECTOR_EACH (known, &boundary->doors)
        if (known->port == door->port &&
            memcmp(&known->address, &door->address, sizeof(door->address)) == 0)
            return true;
    return false;
}

void boundary_drop_sockets(struct boundary *boundary, size_t first)
{
    while (boundary->gateway.count > first)
        close_fd(&boundary->gateway.items[--boundary->gateway.count].fd);
}

void boundary_hide(struct boundary *boundary, size_t mount, const char *path)
{
    *VECTOR_ADD(&boundary->hidden) = (struct hidden_file){ mount, xstrdup(path) };
}

void boundary_close_overlays(struct boundary *boundary)
{
    for (size_t i = 0; i < ARRAY_LEN(boundary->overlay_fds); i++) {
        if (boundary->overlay_fds[i])
            close(boundary->overlay_fds[i]);
        if (boundary->refresh_fds[i])
            close(boundary->refresh_fds[i]);
        boundary->overlay_fds[i] = boundary->refresh_fds[i] = 0;
    }
}

/* The kernel drops the names on any remount, also one that changes nothing. It does so before a
 * read-only overlay turns this one down. */
void overlay_forget_names(int picked_fd)
{
    syscall(SYS_fsconfig, picked_fd, RECONFIGURE_COMMAND, NULL, NULL, 0);
}

void boundary_refresh_overlays(const struct boundary *boundary)
{
    for (size_t i = 0; i < ARRAY_LEN(boundary->refresh_fds); i++)
        if (boundary->refresh_fds[i])
            overlay_forget_names(boundary->refresh_fds[i]);
}

void boundary_free_common(struct boundary *boundary)
{
    boundary_close_overlays(boundary);
    close_fd(&boundary->terminal_fd);
    boundary_drop_sockets(boundary, 0);
    free(boundary->gateway.items);
    free(boundary->doors.items);
    free(boundary->cache_bytes.items);
    VECTOR_EACH (file, &boundary->hidden)
        free(file->path);
    free(boundary->hidden.items);
    strings_free(&boundary->facts.weaknesses);
    VECTOR_EACH (mount, &boundary->facts.mounts)
        free(mount->path);
    free(boundary->facts.mounts.items);
}
