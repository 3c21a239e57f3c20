/* What the supervisor, cordon-inbound and a guest say to each other, so that a connection from
 * outside reaches a port of the job.
 *
 * The helper runs in the job's network namespace. The supervisor sends it a port's number, as a
 * uint16_t, with a connected socket. It connects to that port, and copies bytes between the two.
 * The job never holds the outer socket: that belongs to the host's network, and whoever holds it
 * can connect it anew.
 *
 * A guest's ports are on a kernel of its own, and only the guest opens streams on the channel. So
 * there the helper listens, and the guest calls back: once to read requests, and then once for each
 * request. */
#pragma once

#include <stdint.h>

/* The helper's descriptors. Closing the second for writing means "finish". If it closes both ways,
 * the supervisor has died. */
#define INBOUND_NETWORK_FD 3
#define INBOUND_CONTROL_FD 4

/* After the job's end, what it sent is delivered for this long at most. */
#define INBOUND_FINISH_MS 5000

/* Where the helper listens for a guest: 127.0.0.54, which no door has. */
#define MEETING_ADDRESS 0x7f000036U

/* The helper's one message. */
struct inbound_ready {
    int32_t failure;       /* errno, or 0 */
    uint32_t request_port; /* for a guest to call back */
};

/* To a guest: join the job's `port` to `meeting_port` in the outer sandbox. */
struct call_request {
    uint16_t port, meeting_port;
};
