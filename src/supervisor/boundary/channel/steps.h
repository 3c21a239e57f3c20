/* Reading what a feed has written, from a stream that blocks. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "supervisor/boundary/protocol.h"

struct read_step {
    struct step_header header;
    const char *first, *second; /* in `text`; the first holds no NUL */
    struct buffer text;
};

/* False at the end of the stream, or if the step is malformed. It reads no further than the step.
 */
bool step_read(int fd, struct read_step *step);
