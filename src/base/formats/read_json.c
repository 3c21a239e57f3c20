/* libyaml refuses some valid JSON (surrogate pairs, tabs, long keys), and jansson keeps no
 * positions. So this walks the structure, and jansson decodes each string. */
#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "base/formats/builder.h"
#include "base/text.h"

struct reader {
    struct builder builder;
    const char *next;
    struct position at;
    bool loose, commented;
};

static void advance(struct reader *reader, size_t size)
{
    for (; size; size--, reader->next++) {
        if (*reader->next == '\n')
            reader->at = (struct position){ reader->at.line + 1, 1 };
        else
            reader->at.column += (*reader->next & 0xc0) != 0x80;
    }
}

static size_t comment_length(const char *text)
{
    if (starts_with(text, "//"))
        return strcspn(text, "\n");
    const char *end = starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - text) : 0;
}

static char peek(struct reader *reader)
{
    for (;;) {
        advance(reader, strspn(reader->next, " \t\n"));
        size_t comment = reader->loose ? comment_length(reader->next) : 0;
        if (!comment)
            return *reader->next;
        reader->commented = true;
        advance(reader, comment);
    }
}

static bool take(struct reader *reader, char wanted)
{
    if (peek(reader) != wanted)
        return false;
    advance(reader, 1);
    return true;
}

static int expected(const struct reader *reader, const char *what, struct error *err)
{
    error_write(err, "not valid JSON: expected %s%s", what,
                !*reader->next                           ? ", but the file ends"
                : *reader->next == '/' && !reader->loose ? "; JSON has no comments, YAML has"
                                                         : "");
    /* YAML would take a comment for part of a key or a value. */
    err->number = reader->commented ? 0 : EILSEQ;
    return error_locate(err, reader->at);
}

static size_t scalar_length(const char *text)
{
    if (*text != '"')
        return strcspn(text, " \t\n,:]}/");
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] == '"');
}

static int read_scalar(struct reader *reader, struct error *err)
{
    size_t length = scalar_length(reader->next);
    json_auto_t *value = json_loadb(
        reader->next, length, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (!value)
        return expected(reader, *reader->next == '"' ? "a well-formed string" : "a value", err);
    struct node *node =
        builder_node(&reader->builder, json_is_null(value) ? NODE_NULL : NODE_SCALAR, reader->at);
    node->quoted = json_is_string(value);
    if (builder_set_text(node, node->quoted ? json_string_value(value) : reader->next,
                         node->quoted ? json_string_length(value) : length, err) < 0)
        return -1;
    advance(reader, length);
    return builder_place(&reader->builder, node, err);
}

static int read_key(struct reader *reader, struct error *err)
{
    if (peek(reader) == '}')
        return expected(reader, "a key after the last comma; remove that comma", err);
    if (peek(reader) != '"')
        return expected(reader, "a key in double quotes", err);
    if (read_scalar(reader, err) < 0)
        return -1;
    return take(reader, ':') ? 0 : expected(reader, "a colon", err);
}

static int read_value(struct reader *reader, struct error *err)
{
    char first = peek(reader), last = first == '{' ? '}' : ']';
    if (first != '{' && first != '[')
        return read_scalar(reader, err);
    struct node *node =
        builder_node(&reader->builder, first == '{' ? NODE_MAP : NODE_LIST, reader->at);
    if (builder_open(&reader->builder, node, err) < 0)
        return -1;
    advance(reader, 1);
    for (bool more = peek(reader) != last; more;
         more = take(reader, ',') && !(reader->loose && peek(reader) == last))
        if ((first == '{' && read_key(reader, err) < 0) || read_value(reader, err) < 0)
            return -1;
    if (!take(reader, last))
        return expected(reader, first == '{' ? "a comma or }" : "a comma or ]", err);
    return builder_close(&reader->builder, err);
}

int read_json(struct tree *tree, struct error *err)
{
    struct reader reader = {
        .builder.tree = tree, .next = tree->text.data, .at = { 1, 1 }, .loose = tree->loose_json
    };
    do {
        if (read_value(&reader, err) < 0)
            return -1;
    } while (reader.loose && peek(&reader) == '{' && tree->nodes.count <= TREE_MOST_NODES);
    return peek(&reader) ? expected(&reader, "the end of the file", err) : 0;
}
