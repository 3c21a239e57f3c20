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

/* Nettle makes a call for each digit, which takes a millisecond for a machine's certificates. So
 * whole groups of four are taken here with its table, up to the first that is not plain. */
static size_t decode_groups(const signed char *table, const char **text, const char *end,
                            uint8_t *out)
{
    const uint8_t *at = (const uint8_t *)*text, *start = out;
    for (; end - (const char *)at >= 4; at += 4) {
        at += *at == '\n' && end - (const char *)at > 4;
        if ((table[at[0]] | table[at[1]] | table[at[2]] | table[at[3]]) < 0)
            break;
        int group = table[at[0]] << 18 | table[at[1]] << 12 | table[at[2]] << 6 | table[at[3]];
        *out++ = (uint8_t)(group >> 16);
        *out++ = (uint8_t)(group >> 8);
        *out++ = (uint8_t)group;
    }
    *text = (const char *)at;
    return (size_t)(out - start);
}

static bool decode(const char *text, size_t size, bool whole, struct buffer *out)
{
    struct base64_decode_ctx decoder;
    /* Nettle 4 reads the room that there is from this, and then writes what it has used. */
    size_t decoded = BASE64_DECODE_LENGTH(size);
    base64_decode_init(&decoder);
    uint8_t *room = (uint8_t *)buffer_reserve(out, decoded);
    const char *end = text + size;
    size_t plain = decode_groups(decoder.table, &text, end, room);
    decoded -= plain;
    bool valid =
        base64_decode_update(&decoder, &decoded, room + plain, (size_t)(end - text), text) &&
        (!whole || (base64_decode_final(&decoder) && decoder.padding <= MOST_PADDING));
    buffer_commit(out, valid ? plain + decoded : 0);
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
