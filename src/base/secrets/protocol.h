/* What a supervisor and cordon-scan say on a stream socket: a request and its text, then a reply
 * and its spans. Both are built together, so numbers are in the machine's own order. */
#pragma once

#include <stdint.h>

#include "base/secrets/spans.h"

#define SCAN_SOCKET_FD 3

struct scan_span {
    uint64_t rule; /* its index in secret_rules */
    uint64_t start, end;
};

struct scan_request {
    uint64_t size;
    struct scan_span begun; /* of no length if the text does not start inside a credential */
};

struct scan_reply {
    uint64_t count, unsettled;
};

/* Reads a reply about a text of `size` bytes into a zeroed `spans`, which the caller frees either
 * way. False unless the spans are in order, apart, within the text and of known rules. */
bool scan_reply_read(int fd, size_t size, struct secret_spans *spans);
