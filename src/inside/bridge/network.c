/* Repeats in the outer sandbox's network what the job did in the guest's. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "base/fd.h"
#include "inside/bridge/bridge.h"

/* A look-up that has no answer after this many later ones is forgotten. */
#define OPEN_QUESTIONS 64

static int start_connection(int type, const void *where, socklen_t size)
{
    const struct sockaddr *address = where;
    AUTO_CLOSE int fd = socket(address->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS) ? -1 : take_fd(&fd);
}

struct stream_ends bridge_connect(const struct stream_opening *opening)
{
    struct sockaddr_storage where;
    socklen_t size = address_to_socket(&opening->address, opening->port, &where);
    int fd = start_connection(SOCK_STREAM, &where, size);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return stream_ends_of(fd);
}

static void repeat_attempt(const struct packet *attempt)
{
    struct sockaddr_in where = { AF_INET, attempt->port, { attempt->address }, { 0 } };
    AUTO_CLOSE int fd = start_connection(SOCK_STREAM, &where, sizeof(where));
}

static int ask(const struct packet *question)
{
    struct sockaddr_in resolver = { AF_INET, htons(53), { htonl(RESOLVER_ADDRESS) }, { 0 } };
    int fd = start_connection(SOCK_DGRAM, &resolver, sizeof(resolver));
    if (fd >= 0)
        send(fd, question->data, question->size, 0);
    return fd;
}

static void answer(int stream_fd, int *asked_fd, struct packet *packet)
{
    ssize_t size = recv(*asked_fd, packet->data, sizeof(packet->data), 0);
    close_fd(asked_fd);
    packet->size = (uint32_t)size;
    if (size > 0)
        send(stream_fd, packet, sizeof(*packet), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void bridge_carry_packets(int stream_fd)
{
    struct packet questions[OPEN_QUESTIONS], packet;
    struct pollfd waits[OPEN_QUESTIONS + 1];
    for (size_t i = 0; i < ARRAY_LEN(waits); i++)
        waits[i] = (struct pollfd){ i < OPEN_QUESTIONS ? -1 : stream_fd, POLLIN, 0 };
    for (size_t next = 0; TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) > 0;) {
        for (size_t i = 0; i < OPEN_QUESTIONS; i++)
            if (waits[i].revents)
                answer(stream_fd, &waits[i].fd, &questions[i]);
        if (!waits[OPEN_QUESTIONS].revents)
            continue;
        if (read_full(stream_fd, &packet, sizeof(packet)) != sizeof(packet) ||
            packet.size > sizeof(packet.data))
            break;
        if (packet.is_attempt) {
            repeat_attempt(&packet);
            continue;
        }
        close_fd(&waits[next].fd);
        questions[next] = packet;
        waits[next].fd = ask(&packet);
        next = (next + 1) % OPEN_QUESTIONS;
    }
    for (size_t i = 0; i < OPEN_QUESTIONS; i++)
        close_fd(&waits[i].fd);
}
