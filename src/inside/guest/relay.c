#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "inside/guest/agent.h"

#define LAST_PATIENCE_MS 500
/* The job has ended by then, so only what its kernel has queued is left. */
#define MOST_LAST_ROUNDS 5000

static int watch(const struct relay *relay, int fd, uint32_t kind)
{
    struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)kind << 32 | (uint32_t)fd } };
    return epoll_ctl(relay->watch_fd, EPOLL_CTL_ADD, fd, &event);
}

int relay_start(struct relay *relay, struct mux *mux, const struct boundary *inner,
                struct error *err)
{
    *relay = (struct relay){ mux, inner, epoll_create1(EPOLL_CLOEXEC),
                             mux_connect(mux, STREAM_PACKETS), -1 };
    if (watch(relay, relay->packets_fd, 0) < 0)
        return error_errno(err, "watch the job's network");
    return relay_watch_more(relay, err);
}

int relay_watch_more(struct relay *relay, struct error *err)
{
    while (relay->watched < relay->inner->gateway.count) {
        const struct gateway_fd *socket = &relay->inner->gateway.items[relay->watched++];
        if (socket->kind == GATEWAY_RESOLVER)
            relay->resolver_fd = socket->fd;
        if (watch(relay, socket->fd, socket->kind) < 0)
            return error_errno(err, "watch the job's network");
    }
    return 0;
}

static void pass_connection(const struct relay *relay, int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct stream_opening opening = { .kind = STREAM_CONNECTION };
    if (fd < 0)
        return;
    address_meant_by(fd, &opening.address, &opening.port);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    mux_open(relay->mux, opening, stream_ends_of(fd));
}

static void pass_question(const struct relay *relay)
{
    struct packet packet = { 0 };
    struct sockaddr_in asker = { 0 };
    ssize_t size = recvfrom(relay->resolver_fd, packet.data, sizeof(packet.data), MSG_DONTWAIT,
                            (struct sockaddr *)&asker, &(socklen_t){ sizeof(asker) });
    packet.port = asker.sin_port;
    packet.address = asker.sin_addr.s_addr;
    packet.size = (uint32_t)size;
    if (size > 0)
        write_all(relay->packets_fd, &packet, sizeof(packet));
}

static void pass_answer(const struct relay *relay)
{
    struct packet packet;
    if (read_full(relay->packets_fd, &packet, sizeof(packet)) != sizeof(packet)) {
        epoll_ctl(relay->watch_fd, EPOLL_CTL_DEL, relay->packets_fd, NULL);
        return;
    }
    struct sockaddr_in asker = { AF_INET, packet.port, { packet.address }, { 0 } };
    sendto(relay->resolver_fd, packet.data, packet.size, MSG_DONTWAIT, (struct sockaddr *)&asker,
           sizeof(asker));
}

/* What a listener takes is passed on as a connection. The job's own services are its own affair. */
static bool is_worth_repeating(const struct boundary *inner, const uint8_t address[4],
                               uint16_t port)
{
    uint32_t network = (uint32_t)address[0] << 24 | (uint32_t)address[1] << 16;
    VECTOR_EACH (door, &inner->doors)
        if (door->port == port && (door->for_names ? network == STAND_IN_NETWORK
                                                   : !memcmp(door->address.bytes + 12, address, 4)))
            return false;
    return network != (INADDR_LOOPBACK & 0xffff0000);
}

static void pass_attempt(const struct relay *relay, int raw_socket)
{
    uint8_t bytes[80] = { 0 };
    ssize_t size = recv(raw_socket, bytes, sizeof(bytes), MSG_DONTWAIT);
    struct cursor cursor = { bytes, size < 0 ? 0 : (size_t)size, false };
    cursor_take(&cursor, (size_t)(bytes[0] & 15) * 4 + 2);
    uint16_t port = (uint16_t)cursor_number(&cursor, 2);
    cursor_take(&cursor, 9);
    bool is_first = (cursor_number(&cursor, 1) & (TH_SYN | TH_ACK)) == TH_SYN;
    struct packet packet = { .is_attempt = true, .port = htons(port) };
    memcpy(&packet.address, bytes + 16, 4);
    if (is_first && is_worth_repeating(relay->inner, bytes + 16, port))
        write_all(relay->packets_fd, &packet, sizeof(packet));
}

bool relay_attend(struct relay *relay)
{
    struct epoll_event events[16];
    int count = epoll_wait(relay->watch_fd, events, ARRAY_LEN(events), 0);
    for (int i = 0; i < count; i++) {
        int fd = (int)(uint32_t)events[i].data.u64;
        switch (events[i].data.u64 >> 32) {
        case GATEWAY_LISTENER:
            pass_connection(relay, fd);
            break;
        case GATEWAY_RESOLVER:
            pass_question(relay);
            break;
        case GATEWAY_ATTEMPTS:
            pass_attempt(relay, fd);
            break;
        default:
            pass_answer(relay);
        }
    }
    return count > 0;
}

void relay_finish(struct relay *relay)
{
    for (int round = 0; round < MOST_LAST_ROUNDS && relay_attend(relay); round++)
        continue;
    close_fd(&relay->watch_fd);
    shutdown(relay->packets_fd, SHUT_WR);
    mux_await(relay->mux, 1U << STREAM_PACKETS | 1U << STREAM_CONNECTION, LAST_PATIENCE_MS);
}
