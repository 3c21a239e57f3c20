/* Bounds-checked reading of untrusted bytes. A read past the end gives zeros and sets `failed`, so
 * a parser needs to check only once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, size_t size)
{
    cursor->failed |= size > cursor->left;
    if (cursor->failed) {
        cursor->left = 0;
        return *cursor;
    }
    struct cursor part = { cursor->at, size, false };
    cursor->at += size;
    cursor->left -= size;
    return part;
}

/* A big-endian number of up to four bytes. */
static inline uint32_t cursor_number(struct cursor *cursor, size_t size)
{
    struct cursor digits = cursor_take(cursor, size);
    uint32_t value = 0;
    for (size_t i = 0; i < digits.left; i++)
        value = value << 8 | digits.at[i];
    return value;
}

/* What follows a length of `length_size` bytes. */
static inline struct cursor cursor_counted(struct cursor *cursor, size_t length_size)
{
    return cursor_take(cursor, cursor_number(cursor, length_size));
}
