/* What the files behind mux.h share. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "supervisor/boundary/channel/mux.h"

struct stream {
    uint32_t id, credit;
    struct stream_opening opening;
    struct stream_ends ends;
    bool ended, reset; /* by the peer */
    bool finishing;    /* the source ends after `left` more bytes */
    bool draining;     /* the source ends when it is empty */
    uint32_t left;
    struct buffer pending;
};

struct mux {
    struct stream_ends channel;
    int wake_fd;
    struct mux_hooks hooks;
    pthread_mutex_t lock; /* mux_run() holds it but in poll() */
    pthread_cond_t moved;
    uint32_t last_id;
    VECTOR(struct stream) streams;
    struct buffer inbox, outbox;
    uint64_t written[MUX_MOST_KINDS], acknowledged[MUX_MOST_KINDS];
};

static inline bool stream_is_delivered(const struct stream *stream)
{
    return stream->ends.source < 0 && stream->credit == MUX_WINDOW;
}
