#include "base/formats/builder.h"

#include <string.h>

struct node *builder_node(struct builder *builder, enum node_type type, struct position at)
{
    struct node *node = xcalloc(1, sizeof(*node));
    *node = (struct node){ .type = type, .at = at, .node_count = 1, .height = 1 };
    *VECTOR_ADD(&builder->tree->nodes) = node;
    return node;
}

int builder_set_text(struct node *node, const char *text, size_t size, struct error *err)
{
    if (memchr(text, '\0', size))
        return error_at(err, node->at, "this text holds a NUL character; remove it");
    node->text = xstrndup(text, size);
    node->text_size = size;
    return 0;
}

static int too_deep(struct position at, struct error *err)
{
    return error_at(err, at, "values are nested more than %d deep", TREE_MOST_DEPTH);
}

static int count_child(struct node *parent, const struct node *child, struct error *err)
{
    parent->node_count += child->node_count;
    parent->text_size += child->text_size;
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    if (parent->node_count > TREE_MOST_NODES || parent->text_size > TREE_MOST_TEXT)
        return error_at(err, parent->at, "this holds too much, counting what aliases stand for");
    return parent->height > TREE_MOST_DEPTH + 1 ? too_deep(parent->at, err) : 0;
}

int builder_place(struct builder *builder, const struct node *node, struct error *err)
{
    if (builder->depth == 0) {
        if (node->type != NODE_NULL)
            *VECTOR_ADD(&builder->tree->documents) = node;
        return 0;
    }
    struct node *parent = builder->open[builder->depth - 1].node;
    const struct node **key = &builder->open[builder->depth - 1].key;
    if (parent->type == NODE_MAP && !*key) {
        if (!node->text)
            return error_at(err, node->at, "a key must be plain text; put it in quotes");
        *key = node;
    } else {
        *VECTOR_ADD(&parent->members) = (struct member){ *key, node };
        *key = NULL;
    }
    return count_child(parent, node, err);
}

int builder_open(struct builder *builder, struct node *node, struct error *err)
{
    if (builder->depth == TREE_MOST_DEPTH)
        return too_deep(node->at, err);
    builder->open[builder->depth].node = node;
    builder->open[builder->depth++].key = NULL;
    return 0;
}

/* Equal keys keep the order of the map, which their addresses give. */
static int compare_members(const void *first, const void *second)
{
    const struct member *a = *(const struct member *const *)first;
    const struct member *b = *(const struct member *const *)second;
    int order = strcmp(a->key->text, b->key->text);
    return order ? order : (a > b) - (a < b);
}

static struct member **sort_members(const struct node *map)
{
    struct member **order = xcalloc(map->members.count + 1, sizeof(*order));
    for (size_t i = 0; i < map->members.count; i++)
        order[i] = &map->members.items[i];
    qsort(order, map->members.count, sizeof(*order), compare_members);
    return order;
}

struct member *members_sorted(const struct node *map)
{
    AUTO_FREE struct member **order = sort_members(map);
    struct member *sorted = xcalloc(map->members.count + 1, sizeof(*sorted));
    for (size_t i = 0; i < map->members.count; i++)
        sorted[i] = *order[i];
    return sorted;
}

static int refuse_repeats(const struct node *map, struct error *err)
{
    AUTO_FREE struct member *sorted = members_sorted(map);
    for (size_t i = 1; i < map->members.count; i++) {
        const struct node *first = sorted[i - 1].key, *again = sorted[i].key;
        if (strcmp(first->text, again->text) == 0)
            return error_at(err, again->at, "the key \"%.60s\" is repeated from line %u; keep one",
                            again->text, first->at.line);
    }
    return 0;
}

/* Keeps the first member with each key, and drops those that have no value. */
static void drop_overridden(struct node *map)
{
    AUTO_FREE struct member **order = sort_members(map);
    for (size_t i = 1; i < map->members.count; i++)
        if (strcmp(order[i - 1]->key->text, order[i]->key->text) == 0)
            order[i]->value = NULL;
    size_t kept = 0;
    VECTOR_EACH (member, &map->members)
        if (member->value)
            map->members.items[kept++] = *member;
    map->members.count = kept;
}

static int merge_from(struct node *map, const struct node *source, struct error *err)
{
    if (source->type != NODE_MAP)
        return error_at(err, source->at, "<< merges only maps");
    VECTOR_EACH (member, &source->members)
        *VECTOR_ADD(&map->members) = *member;
    return 0;
}

static int apply_merge_key(struct node *map, struct error *err)
{
    const struct node *source = NULL;
    VECTOR_EACH (member, &map->members) {
        if (!member->key->quoted && strcmp(member->key->text, "<<") == 0) {
            source = member->value;
            member->value = NULL;
        }
    }
    if (!source)
        return 0;
    if (source->type != NODE_LIST && merge_from(map, source, err) < 0)
        return -1;
    for (size_t i = 0; source->type == NODE_LIST && i < source->members.count; i++)
        if (merge_from(map, source->members.items[i].value, err) < 0)
            return -1;
    drop_overridden(map);
    return 0;
}

int builder_close(struct builder *builder, struct error *err)
{
    struct node *node = builder->open[--builder->depth].node;
    if (node->type == NODE_MAP && (refuse_repeats(node, err) < 0 || apply_merge_key(node, err) < 0))
        return -1;
    return builder_place(builder, node, err);
}
