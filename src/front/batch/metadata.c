#include "front/batch/metadata.h"

#include "base/text.h"

#define KEY "metadata"
#define ANY_VALUE (JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)

struct span {
    size_t start, end;
};

/* Where the comma, colon or bracket is that ends the value at `at`; or `size`. */
static size_t skip_value(const char *text, size_t size, size_t at)
{
    size_t depth = 0;
    for (bool in_string = false; at < size; at++) {
        if (in_string && text[at] == '\\')
            at++;
        else if (text[at] == '"')
            in_string = !in_string;
        else if (!in_string && !depth && char_in(text[at], ",:]}"))
            return at;
        else if (!in_string)
            depth = depth + char_in(text[at], "[{") - char_in(text[at], "]}");
    }
    return size;
}

static json_t *load_span(const char *text, struct span span)
{
    return json_loadb(text + span.start, span.end - span.start, ANY_VALUE, NULL);
}

static bool is_the_key(const char *text, struct span span)
{
    json_auto_t *key = load_span(text, span);
    return json_string_length(key) == strlen(KEY) && strcmp(json_string_value(key), KEY) == 0;
}

/* False if the object has none, or it is not JSON. */
static bool find(const char *text, size_t size, struct span *value)
{
    size_t at = 0;
    while (at < size && char_in(text[at], " \t"))
        at++;
    for (char before = '{'; at < size && text[at] == before; before = ',', at = value->end) {
        struct span key = { at + 1, skip_value(text, size, at + 1) };
        if (key.end == size || text[key.end] != ':')
            return false;
        *value = (struct span){ key.end + 1, skip_value(text, size, key.end + 1) };
        if (value->end < size && is_the_key(text, key)) {
            json_auto_t *valid = load_span(text, *value);
            return valid != NULL;
        }
    }
    return false;
}

json_t *metadata_load_rest(const char *text, size_t size, size_t flags, json_error_t *failure)
{
    AUTO_BUFFER struct buffer rest = { 0 };
    struct span value;
    if (!find(text, size, &value))
        return json_loadb(text, size, flags, failure);
    buffer_add(&rest, text, size);
    memset(rest.data + value.start, ' ', value.end - value.start);
    rest.data[value.start] = '0';
    return json_loadb(rest.data, size, flags, failure);
}

void metadata_copy(const char *line, size_t size, struct buffer *out)
{
    struct span value;
    if (!find(line, size, &value))
        return;
    buffer_add_text(out, ", \"" KEY "\": ");
    value.start += strspn(line + value.start, " \t");
    for (size_t at = value.start, length; at < value.end; at += length) {
        uint32_t character;
        length = (size_t)utf8_decode(line + at, value.end - at, &character);
        if (character < 0x7f)
            buffer_add(out, line + at, 1);
        else if (character < 0x10000)
            buffer_format(out, "\\u%04X", character);
        else
            buffer_format(out, "\\u%04X\\u%04X", 0xd7c0 + (character >> 10),
                          0xdc00 + (character & 0x3ff));
    }
}
