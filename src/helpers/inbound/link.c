#include "helpers/inbound/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/fd.h"

static void set_reset_on_close(int fd, bool resets)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ resets, 0 }, sizeof(struct linger));
}

void link_prepare_socket(int fd)
{
    set_reset_on_close(fd, true);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

void link_waits(const struct link *link, struct pollfd waits[2])
{
    for (int side = 0; side < 2; side++) {
        const struct flow *sent = &link->from[side], *due = &link->from[!side];
        short events = (short)((sent->ended || sent->end ? 0 : POLLIN) | (due->end ? POLLOUT : 0));
        waits[side] = (struct pollfd){ events ? link->fds[side] : -1, events, 0 };
    }
}

static bool move(struct flow *flow, int source, int sink, bool may_end)
{
    if (!flow->end && !flow->ended) {
        ssize_t got = recv(source, flow->bytes, sizeof(flow->bytes), MSG_DONTWAIT);
        if (got < 0)
            return errno == EAGAIN;
        flow->end = (size_t)got;
        flow->ended = got == 0;
        if (flow->ended && may_end)
            shutdown(sink, SHUT_WR);
    }
    if (!flow->end)
        return true;
    ssize_t sent =
        send(sink, flow->bytes + flow->start, flow->end - flow->start, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    flow->start += (size_t)sent;
    if (flow->start == flow->end)
        flow->start = flow->end = 0;
    return true;
}

/* A server may answer and hang up before it has read the whole request. So once the job takes no
 * more, the request is dropped, and the answer still goes out. */
bool link_move(struct link *link, const struct pollfd waits[2])
{
    struct flow *request = &link->from[SIDE_CLIENT];
    if (!waits[SIDE_CLIENT].revents && !waits[SIDE_JOB].revents)
        return true;
    if (!move(&link->from[SIDE_JOB], link->fds[SIDE_JOB], link->fds[SIDE_CLIENT], !link->was_reset))
        return false;
    if (move(request, link->fds[SIDE_CLIENT], link->fds[SIDE_JOB], true))
        return true;
    bool client_failed = !request->end;
    link->was_reset |= errno == ECONNRESET;
    request->start = request->end = 0;
    request->ended = true;
    return !client_failed;
}

void link_close(struct link *link, bool is_finished)
{
    for (int side = 0; side < 2; side++) {
        set_reset_on_close(link->fds[side], !is_finished || link->was_reset);
        close_fd(&link->fds[side]);
    }
}
