/* Writes to the caller's stdout or stderr without ever waiting, so that a reader who stalls cannot
 * stall the limits. The descriptor is shared with other programs, so its flags stay as they are. */
#pragma once

#include "base/buffer.h"

struct outlet {
    int fd;
    int own_fd; /* the same pipe or terminal, opened again so that it does not block; or -1 */
    enum {
        OUTLET_UNTRIED,
        OUTLET_DIRECT,
        OUTLET_SOCKET,
        OUTLET_SMALL_WRITES
    } way;
    struct buffer pending;
    size_t sent; /* of those, which are dropped once they are half */
    int failure; /* errno; what comes after one is dropped */
};

struct outlet outlet_on(int fd);
/* Writes as much of `pending` as fits now. */
void outlet_flush(struct outlet *outlet);
void outlet_close(struct outlet *outlet);
