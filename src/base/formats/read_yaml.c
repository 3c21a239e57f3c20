#include <string.h>
#include <yaml.h>

#include "base/formats/builder.h"
#include "base/text.h"
#include "base/word_list.h"

/* It comes with text that is copied from a web page, and looks like any space. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define MOST_ANCHORS 1000
#define STANDARD_TAGS "tag:yaml.org,2002:"

struct anchor {
    char *name;
    const struct node *node;
};

struct reader {
    struct builder builder;
    yaml_parser_t parser;
    VECTOR(struct anchor) anchors;
};

static struct position position_of_mark(yaml_mark_t mark)
{
    return (struct position){ (unsigned)mark.line + 1, (unsigned)mark.column + 1 };
}

static int syntax_error(const struct reader *reader, struct error *err)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *text = buffer_text(&reader->builder.tree->text);
    const char *problem = parser->problem ? parser->problem : "cannot read this";
    if (parser->error == YAML_READER_ERROR)
        return error_at(err, position_of(text, parser->problem_offset), "%s", problem);
    error_write(err, "not valid YAML: %s", problem);
    if (parser->context)
        error_write_after(err, "%s from line %zu", parser->context, parser->context_mark.line + 1);
    /* The mark counts characters. */
    for (size_t left = parser->problem_mark.index; *text && left; text++)
        left -= (text[1] & 0xc0) != 0x80;
    if (*text == '\t')
        error_write_after(err, "indent with spaces, not tabs");
    else if (starts_with(text, "```"))
        error_write_after(err, "remove the ``` lines around it");
    else if (parser->context && strstr(parser->context, "alias"))
        error_write_after(err, "put a value that starts with * in quotes");
    else if (strstr(buffer_text(&reader->builder.tree->text), NO_BREAK_SPACE))
        error_write_after(err, "the file has no-break spaces, so try plain ones");
    return error_locate(err, position_of_mark(parser->problem_mark));
}

static int label(struct reader *reader, struct node *node, const yaml_char_t *anchor,
                 const yaml_char_t *tag, struct error *err)
{
    if (tag && strcmp((const char *)tag, YAML_STR_TAG) == 0)
        node->quoted = true;
    else if (tag && !starts_with((const char *)tag, STANDARD_TAGS))
        node->tag = text_escape((const char *)tag);
    if (!anchor)
        return 0;
    if (reader->anchors.count == MOST_ANCHORS)
        return error_at(err, node->at, "there are more than %d anchors", MOST_ANCHORS);
    *VECTOR_ADD(&reader->anchors) = (struct anchor){ xstrdup((const char *)anchor), node };
    return 0;
}

static void forget_anchors(struct reader *reader)
{
    VECTOR_EACH (anchor, &reader->anchors)
        free(anchor->name);
    reader->anchors.count = 0;
}

static int take_alias(struct reader *reader, const char *name, struct position at,
                      struct error *err)
{
    const struct node *node = NULL;
    VECTOR_EACH (anchor, &reader->anchors)
        if (strcmp(anchor->name, name) == 0)
            node = anchor->node;
    if (!node)
        return error_at(err, at, "*%.60s names no anchor; if it is text, put it in quotes", name);
    for (size_t i = 0; i < reader->builder.depth; i++)
        if (reader->builder.open[i].node == node)
            return error_at(err, at, "*%.60s stands inside the value that it names", name);
    return builder_place(&reader->builder, node, err);
}

static int take_scalar(struct reader *reader, const yaml_event_t *event, struct error *err)
{
    struct node *node =
        builder_node(&reader->builder, NODE_SCALAR, position_of_mark(event->start_mark));
    const char *text = (const char *)event->data.scalar.value;
    node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (builder_set_text(node, text, event->data.scalar.length, err) < 0 ||
        label(reader, node, event->data.scalar.anchor, event->data.scalar.tag, err) < 0)
        return -1;
    if (!node->quoted && (!*text || list_has("~ null Null NULL", text)))
        node->type = NODE_NULL;
    return builder_place(&reader->builder, node, err);
}

static int take_start(struct reader *reader, enum node_type type, struct position at,
                      const yaml_char_t *anchor, const yaml_char_t *tag, struct error *err)
{
    struct node *node = builder_node(&reader->builder, type, at);
    if (label(reader, node, anchor, tag, err) < 0)
        return -1;
    return builder_open(&reader->builder, node, err);
}

static int take_event(struct reader *reader, const yaml_event_t *event, struct error *err)
{
    struct position at = position_of_mark(event->start_mark);
    if (reader->builder.tree->nodes.count > TREE_MOST_NODES)
        return error_at(err, at, "there are more than %d values", TREE_MOST_NODES);
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return take_alias(reader, (const char *)event->data.alias.anchor, at, err);
    case YAML_SCALAR_EVENT:
        return take_scalar(reader, event, err);
    case YAML_SEQUENCE_START_EVENT:
        return take_start(reader, NODE_LIST, at, event->data.sequence_start.anchor,
                          event->data.sequence_start.tag, err);
    case YAML_MAPPING_START_EVENT:
        return take_start(reader, NODE_MAP, at, event->data.mapping_start.anchor,
                          event->data.mapping_start.tag, err);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder_close(&reader->builder, err);
    case YAML_DOCUMENT_END_EVENT:
        forget_anchors(reader);
        return 0;
    default:
        return 0;
    }
}

static int take_events(struct reader *reader, struct error *err)
{
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&reader->parser, &event))
            return syntax_error(reader, err);
        int result = take_event(reader, &event, err);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* libyaml compares each %TAG directive with every earlier one, and copies its prefix into each
 * value that uses it, all before a bound of ours can apply. */
static int refuse_tag_directives(const char *text, struct error *err)
{
    for (const char *found = text; (found = strstr(found, "%TAG")); found++) {
        bool starts_line = found == text || found[-1] == '\n' || (found[-1] & 0x80);
        if (starts_line && (found[4] == ' ' || found[4] == '\t'))
            return error_at(err, position_of(text, (size_t)(found - text)),
                            "%%TAG directives are not supported");
    }
    return 0;
}

int read_yaml(struct tree *tree, struct error *err)
{
    struct reader reader = { .builder.tree = tree };
    const char *text = buffer_text(&tree->text);
    if (refuse_tag_directives(text, err) < 0)
        return -1;
    if (!yaml_parser_initialize(&reader.parser))
        abort();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, tree->text.size);
    int result = take_events(&reader, err);
    forget_anchors(&reader);
    free(reader.anchors.items);
    yaml_parser_delete(&reader.parser);
    return result;
}
