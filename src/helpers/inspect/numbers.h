/* Integers in binary files. */
#pragma once

#include "helpers/inspect/inspect.h"

/* `size` is at most 8. Past the end of the subject, the number is 0. */
static inline uint64_t number_at(const struct subject *subject, uint64_t offset, size_t size,
                                 bool big_endian)
{
    unsigned char copy[8];
    const unsigned char *bytes = copy;
    if (offset < subject->head_size && size <= subject->head_size - offset)
        bytes = (const unsigned char *)subject->head + offset;
    else if (subject_read(subject, offset, copy, size) != (ssize_t)size)
        return 0;
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[big_endian ? i : size - 1 - i];
    return number;
}

static inline uint64_t big_at(const struct subject *subject, uint64_t offset, size_t size)
{
    return number_at(subject, offset, size, true);
}

static inline uint64_t little_at(const struct subject *subject, uint64_t offset, size_t size)
{
    return number_at(subject, offset, size, false);
}
