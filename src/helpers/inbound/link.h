/* Copies bytes both ways between a client outside and a socket of the job's, without reading them.
 * An end is passed on as an end, and a reset as a reset. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    SIDE_CLIENT,
    SIDE_JOB
};

/* What one side has sent, on its way to the other. */
struct flow {
    size_t start, end;
    bool ended;
    char bytes[64 << 10];
};

struct link {
    int fds[2];
    struct flow from[2];
    bool was_reset; /* by the job; a socket tells of that only once */
};

/* Until link_close() says otherwise, closing the socket resets it, even if this process is killed.
 */
void link_prepare_socket(int fd);
void link_waits(const struct link *link, struct pollfd waits[2]);
/* False if a side has failed. */
bool link_move(struct link *link, const struct pollfd waits[2]);
void link_close(struct link *link, bool is_finished);
