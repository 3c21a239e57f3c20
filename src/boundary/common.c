/* What every kind of boundary has. */
#include "base/fd.h"
#include "boundary/boundary.h"

const struct writable_folder writable_folders[] = {
    { JOB_WORKSPACE, "workspace", 0755 }, { "/tmp", "tmp", 01777 },
    { "/var/tmp", "var-tmp", 01777 },     { "/dev/shm", "shm", 01777 },
    { JOB_HOME, "home", 0700 },           { 0 },
};

void boundary_free_common(struct boundary *boundary)
{
    close_fd(&boundary->terminal_fd);
    VECTOR_EACH (socket, &boundary->gateway)
        close_fd(&socket->fd);
    free(boundary->gateway.items);
    free(boundary->doors.items);
    strings_free(&boundary->facts.weaknesses);
    VECTOR_EACH (mount, &boundary->facts.mounts)
        free(mount->path);
    free(boundary->facts.mounts.items);
}
