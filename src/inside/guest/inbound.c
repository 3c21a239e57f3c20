/* The guest's part of supervisor/network/inbound_protocol.h. */
#include <netinet/in.h>
#include <sys/epoll.h>

#include "base/fd.h"
#include "inside/guest/agent.h"
#include "supervisor/boundary/sockets.h"
#include "supervisor/network/inbound_protocol.h"

/* gVisor's TCP can stall for good when a server that is itself sending lets its receive buffer
 * fill. That has not been seen with less than one segment in flight. */
#define GVISOR_SEND_BUFFER (16 << 10)

struct call {
    struct port_attempt attempt;
    uint16_t meeting_port;
};

/* It takes `fd`. */
static void join_to_host(struct mux *mux, uint16_t port, int fd)
{
    struct stream_opening opening = { .kind = STREAM_CONNECTION, .port = port };
    struct sockaddr_in where = { AF_INET, 0, { htonl(MEETING_ADDRESS) }, { 0 } };
    address_from_socket((struct sockaddr *)&where, &opening.address, &(uint16_t){ 0 });
    mux_open(mux, opening, stream_ends_of(fd));
}

int inbound_calls_start(struct inbound_calls *calls, struct mux *mux, uint16_t port, bool on_gvisor,
                        struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "make a socket in the guest");
    *calls = (struct inbound_calls){ mux, epoll_create1(EPOLL_CLOEXEC), pair[0], on_gvisor };
    join_to_host(mux, port, pair[1]);
    if (epoll_ctl(calls->watch_fd, EPOLL_CTL_ADD, pair[0],
                  &(struct epoll_event){ .events = EPOLLIN }) < 0)
        return error_errno(err, "watch for connections to the job");
    return 0;
}

/* Where nothing listens, the host is joined to a socket with no peer, which reads as a reset. */
static void advance(const struct inbound_calls *calls, struct call *call)
{
    struct epoll_event event = { EPOLLOUT, { .ptr = call } };
    int *fd = &call->attempt.fd;
    epoll_ctl(calls->watch_fd, EPOLL_CTL_DEL, *fd, NULL);
    enum attempt_state state = port_attempt_advance(&call->attempt);
    if (state == ATTEMPT_CONNECTED && calls->on_gvisor)
        setsockopt(*fd, SOL_SOCKET, SO_SNDBUF, &(int){ GVISOR_SEND_BUFFER }, sizeof(int));
    if (state == ATTEMPT_PENDING && epoll_ctl(calls->watch_fd, EPOLL_CTL_ADD, *fd, &event) == 0)
        return;
    join_to_host(calls->mux, call->meeting_port,
                 *fd < 0 ? socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) : *fd);
    free(call);
}

static void take_request(struct inbound_calls *calls)
{
    struct call_request request;
    if (read_full(calls->requests_fd, &request, sizeof(request)) != sizeof(request)) {
        close_fd(&calls->requests_fd);
        return;
    }
    struct call *call = xcalloc(1, sizeof(*call));
    *call = (struct call){ { -1, request.port }, request.meeting_port };
    advance(calls, call);
}

void inbound_calls_attend(struct inbound_calls *calls)
{
    struct epoll_event events[16];
    int count = epoll_wait(calls->watch_fd, events, ARRAY_LEN(events), 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr)
            advance(calls, events[i].data.ptr);
        else
            take_request(calls);
    }
}

void inbound_calls_finish(struct inbound_calls *calls)
{
    close_fd(&calls->requests_fd);
    close_fd(&calls->watch_fd);
}
