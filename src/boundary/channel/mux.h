/* Many streams on the one channel between a guest and the host. Only the guest opens them. Each
 * joins descriptors at its two ends, and has a window of its own, so that a stalled one holds up no
 * other and a peer can make this side keep only so much. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "host/address.h"

#define MUX_WINDOW ((uint32_t)256 << 10)
#define MUX_MOST_STREAMS 1100

struct stream_opening {
    uint16_t kind; /* below MUX_MOST_KINDS */
    uint16_t port;
    struct address address;
};

#define MUX_MOST_KINDS 32

/* The mux takes both, makes them non-blocking, and closes each when its direction ends. Either may
 * be -1. */
struct stream_ends {
    int source, sink;
};

/* The two ends for one descriptor that reads and writes. It takes `fd`. */
struct stream_ends stream_ends_of(int fd);

/* Chooses the host's ends for a new stream; with none, the guest's end is reset. */
typedef struct stream_ends mux_acceptor(void *context, const struct stream_opening *opening);

struct mux;

/* It takes `channel_fd`. `accept` is NULL in the guest. NULL with errno set on failure. */
struct mux *mux_new(int channel_fd, mux_acceptor *accept, void *context);
/* Carries the streams until the channel ends. A frame that breaks the protocol is an error. */
int mux_run(struct mux *mux, struct error *err);
void mux_free(struct mux *mux);

/* The rest is for the guest's other threads. */

/* With too many open, the ends are closed. */
void mux_open(struct mux *mux, struct stream_opening opening, struct stream_ends ends);
/* Opens a stream, and returns a blocking socket as its near end; or -1 with errno set. */
int mux_connect(struct mux *mux, uint16_t kind);
/* Waits until each stream whose kind has its bit in `kinds` has ended here, and the peer has passed
 * on all of its bytes. False when none of them has moved for `patience_ms`, unless that is -1.
 */
bool mux_await(struct mux *mux, uint32_t kinds, int patience_ms);
/* How many bytes have been read from the pipe that is the sink of that kind's one stream. */
uint64_t mux_bytes_read(struct mux *mux, uint16_t kind, int pipe_fd);
