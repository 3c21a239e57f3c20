/* Multiplexes streams over one channel: between a guest and the host, or between a session's runner
 * and its supervisor. Only one side opens streams. Each stream joins descriptors at its two ends.
 * Each has its own window, so a stalled stream blocks no other, and a peer cannot make this side
 * buffer without bound. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/host/address.h"

#define MUX_WINDOW ((uint32_t)256 << 10)
#define MUX_MOST_STREAMS 1100
#define MUX_MOST_WAITS (3 + 2 * MUX_MOST_STREAMS)
#define MUX_LONGEST_DATA ((uint32_t)64 << 10)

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
    uint64_t *written; /* if set, it counts what the sink has taken */
};

/* The two ends for one descriptor that reads and writes. It takes `fd`. After a failure, both are
 * -1. */
struct stream_ends stream_ends_of(int fd);

/* Any of the three may be NULL. */
struct mux_hooks {
    /* On the side that does not open: chooses the ends for a new stream. With none, it is reset. */
    struct stream_ends (*accept)(void *context, const struct stream_opening *opening);
    /* Takes a note, which may be unaligned. False if it breaks the protocol. */
    bool (*hear)(void *context, const char *note, size_t size);
    /* Sees what arrives for a sink, and says how much of it may go there. */
    size_t (*admit)(void *context, const struct stream_opening *opening, const char *data,
                    size_t size);
    void *context;
};

struct mux;

/* It takes the channel's ends. NULL with errno set on failure. */
struct mux *mux_new(struct stream_ends channel, struct mux_hooks hooks);
void mux_free(struct mux *mux);
/* With too many open, the ends are closed. Any thread may call it. */
void mux_open(struct mux *mux, struct stream_opening opening, struct stream_ends ends);
/* Ends that kind's source as soon as it is empty, for one that never ends by itself. Any thread may
 * call it. */
void mux_drain(struct mux *mux, uint16_t kind);

/* In a loop of the caller's, with no other thread: */

/* Fills up to MUX_MOST_WAITS, and says how many. */
size_t mux_waits(const struct mux *mux, struct pollfd *waits);
/* 1 to go on, 0 at the channel's end. A frame that breaks the protocol is an error. */
int mux_move(struct mux *mux, const struct pollfd *waits, size_t count, struct error *err);
/* At most MUX_LONGEST_DATA bytes, which keep their place among the streams' own. */
void mux_note(struct mux *mux, const void *note, size_t size);
/* Ends the streams of that port after what their pipes hold now. Whatever is written there later is
 * read and thrown away, so that its writer lives on. */
void mux_finish(struct mux *mux, uint16_t port);
/* Closes them at once. */
void mux_drop(struct mux *mux, uint16_t port);

enum mux_arrival {
    MUX_AWAITS_PEER,
    MUX_AWAITS_READER,
    MUX_ARRIVED,
};

/* How far the sinks of that port have come. */
enum mux_arrival mux_arrival(const struct mux *mux, uint16_t port);

/* Or in a thread of its own (mux_thread.c): */

/* Carries the streams until the channel ends. */
int mux_run(struct mux *mux, struct error *err);
/* Opens a stream, and returns a blocking socket as its near end; or -1 with errno set. */
int mux_connect(struct mux *mux, uint16_t kind);
/* Waits until each stream whose kind has its bit in `kinds` has ended here, and the peer has passed
 * on all of its bytes. False when none of them has moved for `patience_ms`, unless that is -1.
 */
bool mux_await(struct mux *mux, uint32_t kinds, int patience_ms);
/* How many bytes have been read from the pipe that is the sink of that kind's one stream. */
uint64_t mux_bytes_read(struct mux *mux, uint16_t kind, int pipe_fd);
