/* The supervisor's end of the feed. The first failure is kept and later steps are dropped, so a
 * list of steps is checked once, by feed_flush(). */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "supervisor/boundary/protocol.h"

struct feed {
    int fd;          /* does not block */
    int cancel_fd;   /* readable when the caller wants to stop */
    int failure;     /* errno: EPIPE if init is gone, ECANCELED if the caller stopped */
    int patience_ms; /* for a reader that takes nothing, then ETIMEDOUT; 0 waits without end */
    struct buffer pending;
};

/* Either string may be NULL. */
void feed_step(struct feed *feed, struct step_header header, const char *first, const char *second);
void feed_record(struct feed *feed, struct step_header header, const char *first, const void *data,
                 size_t size);
void feed_text(struct feed *feed, uint32_t kind, const char *first, const char *second);
/* As many steps of that kind as the bytes need, and at least one. `first` may be NULL. */
void feed_bytes(struct feed *feed, uint32_t kind, const char *first, const char *data, size_t size);
int feed_flush(struct feed *feed, struct error *err);
void feed_close(struct feed *feed);
