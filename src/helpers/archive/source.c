#include "helpers/archive/source.h"

#include <sys/param.h>

ssize_t source_read(const struct archive_source *source, uint64_t offset, void *data, size_t size)
{
    if (offset >= source->size)
        return 0;
    return source->read(source->context, source->start + offset, data,
                        (size_t)MIN(size, source->size - offset));
}

bool source_get(const struct archive_source *source, uint64_t offset, void *data, size_t size)
{
    return source_read(source, offset, data, size) == (ssize_t)size;
}

uint64_t little_endian(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;
    while (size--)
        number = number << 8 | bytes[size];
    return number;
}

uint64_t add_sizes(uint64_t first, uint64_t second)
{
    return first > UINT64_MAX - second ? UINT64_MAX : first + second;
}
