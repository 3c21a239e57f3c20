#include "formats/base64.h"

#include <nettle/base64.h>

char *base64_text(const void *data, size_t size)
{
    char *text = xcalloc(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);
    base64_encode_raw(text, size, data);
    return text;
}

bool base64_read(const char *text, size_t size, struct buffer *out)
{
    struct base64_decode_ctx decoder;
    size_t decoded = 0;
    base64_decode_init(&decoder);
    uint8_t *room = (uint8_t *)buffer_reserve(out, BASE64_DECODE_LENGTH(size));
    bool valid = base64_decode_update(&decoder, &decoded, room, size, text);
    buffer_commit(out, valid ? decoded : 0);
    return valid;
}
