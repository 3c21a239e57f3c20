#include "supervisor/console/inlet.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/host/terminal.h"

#define BLOCK 65536
#define DETACH_PREFIX '\034'
#define DETACH_KEY 'd'

void inlet_connect(struct inlet *inlet, int source, int job_end)
{
    struct stat status = { 0 };
    inlet->source = source;
    inlet->unread_fd = job_end;
    if (source < 0 || fstat(source, &status) < 0) {
        close_fd(&inlet->sink);
    } else if (S_ISREG(status.st_mode)) {
        inlet->kind = INLET_FILE;
    } else if (S_ISSOCK(status.st_mode)) {
        inlet->kind = INLET_SOCKET;
    } else if (S_ISFIFO(status.st_mode) && (fcntl(source, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        inlet->kind = INLET_PIPE;
        /* The pipe holds one piece, so it becomes writable exactly when the job has read that
         * piece. */
        inlet->showing = fcntl(inlet->sink, F_SETPIPE_SZ, getpagesize()) > 0;
    } else if (isatty(source)) {
        inlet->kind = INLET_TERMINAL;
        inlet->own_fd = terminal_reopen(source, O_RDONLY);
    }
}

struct pollfd inlet_wait(const struct inlet *inlet)
{
    if (inlet->read_by_job && *inlet->read_by_job < inlet->shown)
        return (struct pollfd){ .fd = -1 };
    if (inlet->pending.size || inlet->shown)
        return (struct pollfd){ inlet->sink, POLLOUT, 0 };
    bool wanted =
        inlet->sink >= 0 && (inlet->kind != INLET_TERMINAL || terminal_is_ours(inlet->source));
    return (struct pollfd){ wanted ? inlet->source : -1, POLLIN, 0 };
}

/* Another reader may have taken what poll() saw. */
static ssize_t take(struct inlet *inlet, size_t size)
{
    struct iovec room = { buffer_reserve(&inlet->pending, size), size };
    if (inlet->kind == INLET_PIPE)
        return vmsplice(inlet->source, &room, 1, SPLICE_F_NONBLOCK);
    if (inlet->kind == INLET_SOCKET)
        return recv(inlet->source, room.iov_base, size, MSG_DONTWAIT);
    return read(inlet->own_fd < 0 ? inlet->source : inlet->own_fd, room.iov_base, size);
}

static size_t count(struct inlet *inlet, ssize_t moved)
{
    if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
        close_fd(&inlet->sink);
    return moved < 0 ? 0 : (size_t)moved;
}

/* The prefix is held back until the next key. Twice, it is passed on once. */
static bool take_detach_keys(struct inlet *inlet)
{
    AUTO_BUFFER struct buffer keys = inlet->pending;
    inlet->pending = (struct buffer){ 0 };
    for (size_t at = 0; at < keys.size; at++) {
        char key = keys.data[at];
        if (inlet->after_prefix && key == DETACH_KEY)
            return true;
        if (inlet->after_prefix)
            buffer_add(&inlet->pending, &(char){ DETACH_PREFIX }, 1);
        if (key != DETACH_PREFIX)
            buffer_add(&inlet->pending, &key, 1);
        inlet->after_prefix = key == DETACH_PREFIX && !inlet->after_prefix;
    }
    return false;
}

void inlet_move(struct inlet *inlet)
{
    if (inlet->shown) {
        take(inlet, inlet->shown);
        inlet->shown = 0;
        inlet->showing = false;
        fcntl(inlet->sink, F_SETPIPE_SZ, BLOCK);
    } else if (inlet->showing) {
        inlet->shown = count(inlet, tee(inlet->source, inlet->sink, BLOCK, SPLICE_F_NONBLOCK));
    } else if (!inlet->pending.size) {
        buffer_commit(&inlet->pending, count(inlet, take(inlet, BLOCK)));
        inlet->detached = inlet->may_detach && (inlet->sink < 0 || take_detach_keys(inlet));
        inlet->taken += inlet->pending.size;
    }
    if (inlet->pending.size)
        buffer_drop(&inlet->pending,
                    count(inlet, write(inlet->sink, inlet->pending.data, inlet->pending.size)));
}

/* The job can write into its own stdin, so what is left there counts only up to what was sent. */
void inlet_settle(struct inlet *inlet)
{
    int unread = 0;
    if (inlet->unread_fd < 0 || ioctl(inlet->unread_fd, FIONREAD, &unread) < 0)
        return;
    uint64_t sent = inlet->shown + inlet->taken - inlet->pending.size;
    if (inlet->read_by_job)
        unread = (int)MIN(sent - MIN(sent, *inlet->read_by_job), INT_MAX);
    if (inlet->kind == INLET_FILE)
        lseek(inlet->source, -(off_t)MIN(inlet->taken, inlet->pending.size + (size_t)unread),
              SEEK_CUR);
    else if (inlet->shown > (size_t)unread)
        take(inlet, inlet->shown - (size_t)unread);
}

void inlet_close(struct inlet *inlet)
{
    close_fd(&inlet->sink);
    close_fd(&inlet->own_fd);
    close_fd(&inlet->unread_fd);
    buffer_free(&inlet->pending);
}
