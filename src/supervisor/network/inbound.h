/* Connects sockets from outside to ports of a running job. Its helper starts at the first one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct boundary;

struct inbound {
    int control_fd, pidfd;
    bool started;
};

#define NO_INBOUND ((struct inbound){ -1, -1, false })

/* Joins a connected stream socket to that port of the job. The caller closes its own copy. If
 * nothing listens there, the socket is reset. An error means that no later call will work. */
int inbound_connect(struct inbound *inbound, struct boundary *boundary, uint16_t port, int socket,
                    struct error *err);
/* Kills the helper, so that inbound_stop() lets nothing finish. */
void inbound_cut(const struct inbound *inbound);
/* Lets the helper deliver what the job has sent, and reaps it. False if it is still there. */
bool inbound_stop(struct inbound *inbound);
