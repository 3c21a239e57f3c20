#include "base/host/outlet.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/terminal.h"

struct outlet outlet_on(int fd)
{
    return (struct outlet){ .fd = fd, .own_fd = -1 };
}

static void choose_way(struct outlet *outlet)
{
    struct stat status = { 0 };
    fstat(outlet->fd, &status);
    outlet->way = S_ISSOCK(status.st_mode) ? OUTLET_SOCKET : OUTLET_DIRECT;
    if (!S_ISFIFO(status.st_mode) && !isatty(outlet->fd))
        return;
    outlet->own_fd = terminal_reopen(outlet->fd, O_WRONLY);
    if (outlet->own_fd < 0)
        outlet->way = OUTLET_SMALL_WRITES;
}

static ssize_t write_some(const struct outlet *outlet, const char *data, size_t size)
{
    if (outlet->way == OUTLET_SOCKET)
        return send(outlet->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (outlet->way == OUTLET_DIRECT)
        return write(outlet->own_fd < 0 ? outlet->fd : outlet->own_fd, data, size);
    /* A pipe that has any room has room for this much. */
    if (poll(&(struct pollfd){ outlet->fd, POLLOUT, 0 }, 1, 0) == 1)
        return write(outlet->fd, data, MIN(size, PIPE_BUF));
    errno = EAGAIN;
    return -1;
}

void outlet_flush(struct outlet *outlet)
{
    size_t sent = outlet->sent;
    if (outlet->pending.size && outlet->way == OUTLET_UNTRIED)
        choose_way(outlet);
    while (sent < outlet->pending.size && !outlet->failure) {
        ssize_t wrote =
            write_some(outlet, outlet->pending.data + sent, outlet->pending.size - sent);
        if (wrote >= 0)
            sent += (size_t)wrote;
        else if (errno == EAGAIN || errno == EINTR)
            break;
        else
            outlet->failure = errno;
    }
    sent = outlet->failure ? outlet->pending.size : sent;
    outlet->sent = sent < outlet->pending.size - sent ? sent : 0;
    buffer_drop(&outlet->pending, sent - outlet->sent);
}

void outlet_close(struct outlet *outlet)
{
    close_fd(&outlet->own_fd);
    buffer_free(&outlet->pending);
}
