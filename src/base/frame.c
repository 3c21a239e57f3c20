#include "base/frame.h"

#include <endian.h>

#include "base/cursor.h"

void frame_add(struct buffer *out, uint8_t kind, const void *data, size_t size)
{
    uint32_t announced = htobe32((uint32_t)size);
    buffer_add(out, &kind, sizeof(kind));
    buffer_add(out, &announced, sizeof(announced));
    if (size)
        buffer_add(out, data, size);
}

int frame_next(const struct buffer *in, size_t *offset, size_t most, struct frame *frame)
{
    struct cursor cursor = { (const uint8_t *)buffer_text(in) + *offset, in->size - *offset };
    uint8_t kind = (uint8_t)cursor_number(&cursor, 1);
    size_t size = cursor_number(&cursor, 4);
    if (!cursor.failed && size > most)
        return -1;
    struct cursor data = cursor_take(&cursor, size);
    if (cursor.failed)
        return 0;
    *frame = (struct frame){ kind, (const char *)data.at, size };
    *offset += FRAME_HEADER + size;
    return 1;
}
