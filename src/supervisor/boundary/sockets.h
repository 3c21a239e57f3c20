/* The sockets in a job's network that lead to the broker. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

int socket_for_resolver(void);
int socket_listening_at(const void *where, socklen_t size);
int socket_listening_v4(uint32_t address, uint16_t port);

/* A connection to a port of the caller's own network: at 127.0.0.1, or failing that at ::1. */
struct port_attempt {
    int fd;
    uint16_t port;
    unsigned tried;
};

enum attempt_state {
    ATTEMPT_FAILED,  /* and `fd` is -1 */
    ATTEMPT_PENDING, /* go on when `fd`, which may be a new one, is writable */
    ATTEMPT_CONNECTED,
};

/* Start with an `fd` of -1. It never waits. */
enum attempt_state port_attempt_advance(struct port_attempt *attempt);
