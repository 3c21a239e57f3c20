#include "base/formats/base64.h"

#include <nettle/base64.h>

/* Nettle takes a third, after a last digit that holds no whole byte. */
#define MOST_PADDING 2

char *base64_text(const void *data, size_t size)
{
    char *text = xcalloc(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);
    base64_encode_raw(text, size, data);
    return text;
}

static bool decode(const char *text, size_t size, bool whole, struct buffer *out)
{
    struct base64_decode_ctx decoder;
    /* Nettle 4 reads the room that there is from this, and then writes what it has used. */
    size_t decoded = BASE64_DECODE_LENGTH(size);
    base64_decode_init(&decoder);
    uint8_t *room = (uint8_t *)buffer_reserve(out, decoded);
    bool valid = base64_decode_update(&decoder, &decoded, room, size, text) &&
                 (!whole || (base64_decode_final(&decoder) && decoder.padding <= MOST_PADDING));
    buffer_commit(out, valid ? decoded : 0);
    return valid;
}

bool base64_read(const char *text, size_t size, struct buffer *out)
{
    return decode(text, size, false, out);
}

bool base64_read_whole(const char *text, size_t size, struct buffer *out)
{
    return decode(text, size, true, out);
}
