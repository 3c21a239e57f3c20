/* cordon-guest acts for the supervisor on the job's own kernel. It builds an inner boundary there
 * as the control stream says, joins the job's streams and network to the channel, and reports. */
#pragma once

#include <poll.h>

#include "supervisor/boundary/boundary.h"
#include "supervisor/boundary/channel/protocol.h"
#include "supervisor/boundary/channel/steps.h"

/* With the argument "gvisor", stdin is the channel. Without, this is a VM's init. */
int agent_main(int argc, char **argv);

/* The rest is shared by the files of this folder. */

/* read_plan.c: the sandbox as the supervisor describes it. It lasts as long as the guest. */
struct guest_plan {
    char *id;
    unsigned flags; /* enum guest_flags */
    mode_t umask;
    struct plan plan;
    struct provisions provisions;
    VECTOR(struct boundary_door) doors;
    struct strings command, variables;
};

/* Reads up to GUEST_BUILD. */
int guest_plan_read(int control_fd, struct guest_plan *given, struct error *err);
/* Reads up to GUEST_START, and passes the inputs on. With no feed, it puts them in the workspace.
 */
int guest_plan_read_job(int control_fd, struct guest_plan *given, struct feed *inputs,
                        struct error *err);

/* relay.c: the job's network, from the inner boundary's sockets to the channel. */
struct relay {
    struct mux *mux;
    const struct boundary *inner;
    int watch_fd; /* readable when relay_attend() has something to do */
    int packets_fd, resolver_fd;
    size_t watched; /* how many of the inner boundary's sockets */
};

int relay_start(struct relay *relay, struct mux *mux, const struct boundary *inner,
                struct error *err);
/* Takes up the sockets that the inner boundary has made since. */
int relay_watch_more(struct relay *relay, struct error *err);
/* Passes on waiting connections, look-ups and answers. False if none was waiting. */
bool relay_attend(struct relay *relay);
/* Once the job has ended: returns when the host has what it left, or has stopped taking it. */
void relay_finish(struct relay *relay);

/* inbound.c: makes the connections to the job's ports that the host asks for. */
struct inbound_calls {
    struct mux *mux;
    int watch_fd; /* readable when inbound_calls_attend() has something to do; or -1 */
    int requests_fd;
    bool on_gvisor;
};

/* The calling thread must be in the job's network. */
int inbound_calls_start(struct inbound_calls *calls, struct mux *mux, uint16_t port, bool on_gvisor,
                        struct error *err);
void inbound_calls_attend(struct inbound_calls *calls);
void inbound_calls_finish(struct inbound_calls *calls);
