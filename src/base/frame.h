/* Frames on a stream: a byte for the kind, four big-endian bytes for the size, and the data. The
 * Connect protocol's envelopes have this form, and so has what the runner's commands say. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

#define FRAME_HEADER 5

struct frame {
    uint8_t kind;
    const char *data; /* in the buffer that it was read from */
    size_t size;
};

void frame_add(struct buffer *out, uint8_t kind, const void *data, size_t size);
/* Reads the frame at `*offset`, and moves that past it. 1 if it did, 0 if the frame is not whole
 * yet, and -1 if it announces more than `most` bytes. */
int frame_next(const struct buffer *in, size_t *offset, size_t most, struct frame *frame);
