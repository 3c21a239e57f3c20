/* Growable bytes. A zeroed buffer is empty; after any append, a NUL follows the data. */
#pragma once

#include "base/memory.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

/* Makes room for `size` more bytes and returns where they go. buffer_commit() counts them. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);
/* The data as a string, never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* The same for the caller to own; the buffer is left empty. */
RETURNS_MEMORY char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
