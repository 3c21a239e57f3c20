#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        abort();
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity || !buffer->data) {
        buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
        buffer->data = xrealloc(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    char *end = buffer_reserve(buffer, size);
    if (size)
        memcpy(end, data, size);
    buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

/* A %c may write a NUL, so the text's length is not that of strlen(). */
void buffer_format(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort();
    buffer_add(buffer, text, (size_t)size);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    if (!buffer->data || !size)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
    buffer->data[buffer->size] = '\0';
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->size ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    buffer_add(buffer, "", 0);
    char *data = buffer->data;
    *buffer = (struct buffer){ 0 };
    return data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}
