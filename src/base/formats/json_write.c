/* The same bytes as jansson's own writer gives with JSON_ENSURE_ASCII, which takes several times as
 * long: every job writes its record three times, and a result can hold megabytes of output. */
#include <string.h>

#include "base/formats/json_text.h"
#include "base/text.h"

static void write_unit(uint32_t unit, struct buffer *out)
{
    static const char digits[] = "0123456789ABCDEF";
    const char text[] = { '\\',
                          'u',
                          digits[unit >> 12 & 15],
                          digits[unit >> 8 & 15],
                          digits[unit >> 4 & 15],
                          digits[unit & 15] };
    buffer_add(out, text, sizeof(text));
}

static void write_escaped(uint32_t character, struct buffer *out)
{
    static const char plain[] = "\"\\\b\f\n\r\t", spelled[] = "\"\\bfnrt";
    const char *known = character && character < 0x80 ? strchr(plain, (int)character) : NULL;
    if (known) {
        buffer_add(out, (const char[]){ '\\', spelled[known - plain] }, 2);
    } else if (character < 0x10000) {
        write_unit(character, out);
    } else {
        write_unit(0xd800 | (character - 0x10000) >> 10, out);
        write_unit(0xdc00 | (character & 0x3ff), out);
    }
}

static bool needs_escape(unsigned char byte)
{
    return byte < 0x20 || byte >= 0x80 || byte == '"' || byte == '\\';
}

static void write_string(const char *text, size_t size, struct buffer *out)
{
    buffer_add(out, "\"", 1);
    for (const char *end = text + size; text < end;) {
        const char *start = text;
        while (text < end && !needs_escape((unsigned char)*text))
            text++;
        buffer_add(out, start, (size_t)(text - start));
        if (text == end)
            break;
        uint32_t character;
        int length = utf8_decode(text, (size_t)(end - text), &character);
        write_escaped(length > 0 ? character : 0xfffd, out);
        text += length > 0 ? length : 1;
    }
    buffer_add(out, "\"", 1);
}

static void write_value(const json_t *value, struct buffer *out);

static void write_object(json_t *object, struct buffer *out)
{
    const char *separator = "";
    buffer_add(out, "{", 1);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        buffer_add_text(out, separator);
        write_string(json_object_iter_key(at), strlen(json_object_iter_key(at)), out);
        buffer_add(out, ": ", 2);
        write_value(json_object_iter_value(at), out);
        separator = ", ";
    }
    buffer_add(out, "}", 1);
}

static void write_array(const json_t *array, struct buffer *out)
{
    buffer_add(out, "[", 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        buffer_add(out, ", ", i ? 2 : 0);
        write_value(json_array_get(array, i), out);
    }
    buffer_add(out, "]", 1);
}

static void write_value(const json_t *value, struct buffer *out)
{
    if (json_is_string(value)) {
        write_string(json_string_value(value), json_string_length(value), out);
    } else if (json_is_object(value)) {
        write_object((json_t *)value, out);
    } else if (json_is_array(value)) {
        write_array(value, out);
    } else if (json_is_integer(value)) {
        buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        char text[64];
        buffer_add(
            out, text,
            json_dumpb(value, text, sizeof(text), JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)));
    } else {
        buffer_add_text(out, json_is_true(value)    ? "true"
                             : json_is_false(value) ? "false"
                                                    : "null");
    }
}

void json_write_line(const json_t *value, struct buffer *out)
{
    /* It is missing only if it could not be allocated. */
    if (!value)
        abort();
    write_value(value, out);
    buffer_add(out, "\n", 1);
}
