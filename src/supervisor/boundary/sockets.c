#include "supervisor/boundary/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/fd.h"
#include "supervisor/boundary/protocol.h"

#define NEW_SOCKET (SOCK_CLOEXEC | SOCK_NONBLOCK)

int socket_for_resolver(void)
{
    struct sockaddr_in where = { AF_INET, htons(53), { htonl(RESOLVER_ADDRESS) }, { 0 } };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | NEW_SOCKET, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0)
        return -1;
    return take_fd(&fd);
}

int socket_listening_at(const void *where, socklen_t size)
{
    const struct sockaddr *address = where;
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | NEW_SOCKET, 0);
    if (fd < 0)
        return -1;
    /* gVisor lacks this, and has each address given to it instead. */
    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int));
    return bind(fd, address, size) < 0 || listen(fd, 4096) < 0 ? -1 : take_fd(&fd);
}

int socket_listening_v4(uint32_t address, uint16_t port)
{
    struct sockaddr_in where = { AF_INET, htons(port), { htonl(address) }, { 0 } };
    return socket_listening_at(&where, sizeof(where));
}

enum attempt_state port_attempt_advance(struct port_attempt *attempt)
{
    struct sockaddr_in four = { AF_INET, htons(attempt->port), { htonl(INADDR_LOOPBACK) }, { 0 } };
    struct sockaddr_in6 six = { AF_INET6, htons(attempt->port), 0, IN6ADDR_LOOPBACK_INIT, 0 };
    int failure = 0;
    if (attempt->fd >= 0 &&
        getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) }) ==
            0 &&
        !failure) {
        setsockopt(attempt->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        return ATTEMPT_CONNECTED;
    }
    for (close_fd(&attempt->fd); attempt->tried < 2; close_fd(&attempt->fd)) {
        bool is_v4 = attempt->tried++ == 0;
        const void *where = is_v4 ? (const void *)&four : &six;
        attempt->fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | NEW_SOCKET, 0);
        if (attempt->fd >= 0 &&
            (connect(attempt->fd, where, is_v4 ? sizeof(four) : sizeof(six)) == 0 ||
             errno == EINPROGRESS))
            return ATTEMPT_PENDING;
    }
    return ATTEMPT_FAILED;
}
