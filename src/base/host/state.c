#include "base/host/state.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"

int state_advise(const struct state *state, struct error *err)
{
    if (err->number == ENOSPC || err->number == EDQUOT)
        return error_advise(err,
                            "the state folder %s is full: free some space, or " STATE_OTHER_PLACE,
                            state->path);
    return error_advise(err, STATE_OTHER_PLACE);
}

int state_open(struct state *state, struct error *err)
{
    *state = (struct state){ .path = state_path(err), .fd = -1 };
    if (!state->path)
        return -1;
    AUTO_CLOSE int fd = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && make_folders(state->path, 0700) == 0)
        fd = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_errno(err, "open the state folder %s", state->path);
        return state_advise(state, err);
    }
    /* Whoever can write here chooses which processes and cgroups gc ends. */
    if (status.st_uid != geteuid() || status.st_mode & S_ISVTX)
        return error_set(err,
                         "the state folder %s is shared, or somebody else's; " STATE_OTHER_PLACE,
                         state->path);
    if (status.st_mode & 077 && fchmod(fd, 0700) < 0)
        return error_errno(err, "make the state folder %s private", state->path);
    state->fd = take_fd(&fd);
    return 0;
}

int state_folder(const struct state *state, const char *name, struct error *err)
{
    int fd = open_beneath(state->fd, name, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0 && errno == ENOENT && (mkdirat(state->fd, name, 0700) == 0 || errno == EEXIST))
        fd = open_beneath(state->fd, name, O_RDONLY | O_DIRECTORY, 0);
    if (fd >= 0)
        return fd;
    error_errno(err, "open %s/%s", state->path, name);
    return state_advise(state, err);
}

void state_close(struct state *state)
{
    free(state->path);
    state->path = NULL;
    close_fd(&state->fd);
}
