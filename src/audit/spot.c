#include "audit/spot.h"

#include <string.h>

#include "audit/expand.h"

static bool has_shape(struct spot spot, enum node_type type)
{
    static const char *const shapes[] = { "", "one value", "a list", "a map" };
    if (spot.node && spot.node->type != type)
        source_refuse(spot.source, spot.line, "expected %s in %s, and found %s", shapes[type],
                      source_quote(spot.source, spot.key), shapes[spot.node->type]);
    return spot.node && source_spend(spot.source, 1);
}

bool spot_is(struct spot spot, enum node_type type)
{
    return spot.node && spot.node->type == type;
}

/* runc and Docker read these two formats with Go's decoder, which takes a key in any case. */
bool dialect_ignores_case(enum dialect dialect)
{
    return dialect == DIALECT_OCI || dialect == DIALECT_INSPECT;
}

static bool is_key(enum dialect dialect, const char *written, const char *key)
{
    return (dialect_ignores_case(dialect) ? strcasecmp(written, key) : strcmp(written, key)) == 0;
}

bool spot_has(struct spot spot, const char *key)
{
    if (!spot_is(spot, NODE_MAP) || !source_spend(spot.source, spot.node->members.count))
        return false;
    VECTOR_EACH (member, &spot.node->members)
        if (is_key(spot.dialect, member->key->text, key))
            return true;
    return false;
}

size_t spot_count(struct spot spot, enum node_type type)
{
    if (type == NODE_LIST && spot_is(spot, NODE_SCALAR))
        return 1;
    return has_shape(spot, type) ? spot.node->members.count : 0;
}

struct spot spot_item(struct spot spot, size_t index)
{
    if (spot.node->type == NODE_SCALAR)
        return spot;
    const struct member *member = &spot.node->members.items[index];
    const struct node *value = member->value;
    bool reset = value->tag && strcmp(value->tag, "!reset") == 0;
    spot.node = value->type == NODE_NULL || reset ? NULL : value;
    spot.key = member->key ? member->key->text : spot.key;
    spot.line = (member->key ? member->key : value)->at.line;
    return spot;
}

struct spot spot_named(struct spot map, const char *key)
{
    size_t count = spot_count(map, NODE_MAP), matches = 0;
    struct spot found = map;
    found.node = NULL;
    source_spend(map.source, count * (1 + strlen(key) / 16));
    for (size_t i = 0; i < count; i++) {
        if (!is_key(map.dialect, map.node->members.items[i].key->text, key))
            continue;
        found = spot_item(map, i);
        if (matches++)
            source_refuse(map.source, found.line, "%s is there in two spellings; keep one", key);
    }
    return found;
}

struct spot spot_at(struct spot map, const char *path)
{
    AUTO_FREE char *keys = xstrdup(path);
    for (char *rest = keys; rest;)
        map = spot_named(map, strsep(&rest, "/"));
    return map;
}

struct fact spot_fact(struct spot spot)
{
    struct fact fact = { .key = spot.key, .line = spot.line };
    if (has_shape(spot, NODE_SCALAR) && source_spend(spot.source, spot.node->text_size))
        fact.text = spot.node->text;
    return fact_expand(spot.source, spot.dialect, fact);
}

const char *spot_text(struct spot spot)
{
    const char *text = spot_fact(spot).text;
    return text ? text : "";
}

void spot_read_keys(struct spot map, const struct fact_key *keys, struct container *container)
{
    for (; keys->path; keys++) {
        struct spot value = spot_at(map, keys->path);
        if (keys->kind < FACT_CPU_SHARE)
            container_add(container, keys->kind, spot_fact(value));
        else
            SPOT_EACH (item, value, NODE_LIST)
                container_add(container, keys->kind, spot_fact(item));
    }
}

struct fact spot_variable(const char *name, struct spot value)
{
    struct fact fact = spot_fact(value);
    return fact_saying(fact,
                       fact.text ? source_text(value.source, "%s=%s", name, fact.text) : name);
}

void spot_read_variables(struct spot spot, enum fact_kind kind, struct container *container)
{
    bool named = spot_is(spot, NODE_MAP);
    SPOT_EACH (item, spot, named ? NODE_MAP : NODE_LIST)
        container_add(container, kind, named ? spot_variable(item.key, item) : spot_fact(item));
}
