#include "base/formats/encoding.h"

#include <string.h>

#include "base/formats/tree.h"
#include "base/text.h"

#define BYTE_ORDER_MARK 0xfeff

enum encoding encoding_declared(const char *text, size_t size)
{
    if (size >= 2 && memcmp(text, "\xff\xfe", 2) == 0)
        return ENCODING_UTF16_LITTLE;
    return size >= 2 && memcmp(text, "\xfe\xff", 2) == 0 ? ENCODING_UTF16_BIG : ENCODING_UTF8;
}

uint32_t utf16_unit(const char *data, enum encoding encoding)
{
    uint32_t first = (unsigned char)data[0], second = (unsigned char)data[1];
    return encoding == ENCODING_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

/* The length of the character at `data`, or 0 or less if there is none. */
static int decode(const char *data, size_t size, enum encoding encoding, uint32_t *character)
{
    if (encoding == ENCODING_UTF8)
        return utf8_decode(data, size, character);
    if (size < 2)
        return 0;
    *character = utf16_unit(data, encoding);
    if (*character < 0xd800 || *character > 0xdfff)
        return 2;
    uint32_t low = size < 4 ? 0 : utf16_unit(data + 2, encoding);
    if (*character > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0;
    *character = 0x10000 + ((*character - 0xd800) << 10) + (low - 0xdc00);
    return 4;
}

static void add_character(struct buffer *out, uint32_t character)
{
    static const unsigned char leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    char *bytes = buffer_reserve(out, length);
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(leads[length] | character);
    buffer_commit(out, length);
}

int encoding_convert(const char *data, size_t size, enum encoding encoding, struct buffer *out,
                     struct error *err)
{
    uint32_t character = 0;
    for (size_t at = 0; at < size;) {
        uint32_t previous = character;
        int length = decode(data + at, size - at, encoding, &character);
        if (length <= 0 || character == 0)
            return error_at(err, position_of(buffer_text(out), out->size),
                            "%s; save the file as UTF-8 text",
                            length > 0 ? "there is a NUL character" : "this is not Unicode text");
        at += (size_t)length;
        if ((character == BYTE_ORDER_MARK && !out->size) || (character == '\n' && previous == '\r'))
            continue;
        add_character(out, character == '\r' ? '\n' : character);
    }
    return 0;
}

int encoding_normalize(const char *data, size_t size, struct buffer *out, struct error *err)
{
    return encoding_convert(data, size, encoding_declared(data, size), out, err);
}
