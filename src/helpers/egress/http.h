/* HTTP/1 heads and body framing. What passes is written anew from what was understood, so that the
 * server cannot read it another way. No side effects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

#define HTTP_LONGEST_HEAD ((size_t)64 << 10)
#define HTTP_MOST_HEADERS 200

/* Owns its strings. */
struct http_head {
    /* Method, target and version; or version, status and reason. */
    char *parts[3];
    struct strings names, values;
};

#define AUTO_HTTP_HEAD __attribute__((cleanup(http_head_free)))

/* The bytes that the head takes, 0 if it is not whole yet, or -1 if it is malformed or too long. */
ssize_t http_head_read(const char *data, size_t size, struct http_head *head);
void http_head_write(const struct http_head *head, struct buffer *out);
void http_head_free(struct http_head *head);

/* The first value of a header, or NULL. `count` may be NULL. */
const char *http_header(const struct http_head *head, const char *name, size_t *count);
/* Replaces all of that name. A NULL value only removes them. */
void http_header_set(struct http_head *head, const char *name, const char *value);
bool http_is_token(const char *text);

struct http_body {
    enum {
        BODY_ENDED,
        BODY_COUNTED,
        BODY_UNTIL_CLOSE,
        BODY_CHUNK_SIZE,
        BODY_CHUNK_DATA,
        BODY_CHUNK_END,
        BODY_TRAILERS,
    } state;
    bool chunked;
    uint64_t left;
};

/* False where the framing could be read in two ways. */
bool http_body_start(const struct http_head *head, bool is_request, struct http_body *body);
/* Takes the next piece of a body: its bytes, 0 if it needs more, or -1. The piece is content if
 * `*is_content`, and else framing, which is dropped with extensions and trailers. */
ssize_t http_body_read(struct http_body *body, const char *data, size_t size, bool *is_content);
/* Writes content in the body's framing. With none, once it has ended, it writes the last chunk. */
void http_body_write(const struct http_body *body, const char *data, size_t size,
                     struct buffer *out);
