#include "base/formats/json_text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/text.h"
#include "base/units.h"

json_t *json_text_sized(const char *text, size_t size)
{
    if (utf8_valid(text, size))
        return json_stringn_nocheck(size ? text : "", size);
    AUTO_BUFFER struct buffer valid = { 0 };
    for (size_t at = 0; at < size;) {
        uint32_t character;
        int length = utf8_decode(text + at, size - at, &character);
        buffer_add(&valid, length > 0 ? text + at : "\xef\xbf\xbd",
                   length > 0 ? (size_t)length : 3);
        at += length > 0 ? (size_t)length : 1;
    }
    return json_stringn_nocheck(valid.data, valid.size);
}

json_t *json_text(const char *text)
{
    return text ? json_text_sized(text, strlen(text)) : json_null();
}

json_t *json_texts(const struct strings *texts)
{
    json_t *array = json_array();
    VECTOR_EACH (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

void json_set_bytes(json_t *object, const char *key, const char *data, size_t size)
{
    json_object_set_new(object, key, json_text_sized(data, size));
    if (utf8_valid(data, size))
        return;
    AUTO_FREE char *exact_key = xformat("%s_base64", key), *encoded = base64_text(data, size);
    json_object_set_new(object, exact_key, json_string_nocheck(encoded));
}

const char *json_field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_field_or(const json_t *object, const char *key, const char *otherwise)
{
    return json_field(object, key) ? json_field(object, key) : otherwise;
}

json_int_t json_count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_field_is(const json_t *object, const char *key, const char *text)
{
    const char *found = json_field(object, key);
    return found && strcmp(found, text) == 0;
}

void json_add_texts(const json_t *object, const char *key, struct strings *texts)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(object, key), index, item)
        if (json_is_string(item))
            strings_add(texts, json_string_value(item));
}

json_t *json_read_file(int dir_fd, const char *path)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(dir_fd, path, GIB, &text) < 0)
        return NULL;
    return json_loadb(buffer_text(&text), text.size, JSON_ALLOW_NUL, NULL);
}

static int append(const char *data, size_t size, void *out)
{
    buffer_add(out, data, size);
    return 0;
}

static void write_line(const json_t *value, unsigned digits, struct buffer *out)
{
    const size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits);
    /* Every string was checked when it was made, so only a lack of memory fails here. */
    if (json_dump_callback(value, append, out, flags) < 0)
        abort();
    buffer_add(out, "\n", 1);
}

void json_write_line(const json_t *value, struct buffer *out)
{
    write_line(value, 12, out);
}

void json_write_exact_line(const json_t *value, struct buffer *out)
{
    write_line(value, 17, out);
}

bool json_is_bounded(const char *text, size_t size, size_t most_values)
{
    size_t values = 0, depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < size && depth <= JSON_DEEPEST; at++) {
        char next = text[at];
        at += next == '\\';
        in_string ^= next == '"';
        if (in_string)
            continue;
        values += char_in(next, ",[{");
        depth += char_in(next, "[{");
        depth -= depth && char_in(next, "]}");
    }
    return values <= most_values && depth <= JSON_DEEPEST;
}

int json_write_file(int dir_fd, const char *name, const json_t *value)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(value, &text);
    return replace_file(dir_fd, name, text.data, text.size);
}
