#include "judges/audit/config_item.h"

#include <string.h>

#include "judges/audit/container.h"

static bool has_shape(struct config_item item, enum node_type type)
{
    static const char *const shapes[] = { "", "one value", "a list", "a map" };
    if (item.node && item.node->type != type)
        source_refuse(item.source, item.line, "expected %s in %s, and found %s", shapes[type],
                      source_quote(item.source, item.key), shapes[item.node->type]);
    return item.node && source_spend(item.source, 1);
}

bool config_is(struct config_item item, enum node_type type)
{
    return item.node && item.node->type == type;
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

bool config_has(struct config_item item, const char *key)
{
    if (!config_is(item, NODE_MAP) || !source_spend(item.source, item.node->members.count))
        return false;
    VECTOR_EACH (member, &item.node->members)
        if (is_key(item.dialect, member->key->text, key))
            return true;
    return false;
}

size_t config_count(struct config_item item, enum node_type type)
{
    if (type == NODE_LIST && config_is(item, NODE_SCALAR))
        return 1;
    return has_shape(item, type) ? item.node->members.count : 0;
}

struct config_item config_element(struct config_item item, size_t index)
{
    if (item.node->type == NODE_SCALAR)
        return item;
    const struct member *member = &item.node->members.items[index];
    const struct node *value = member->value;
    bool reset = value->tag && strcmp(value->tag, "!reset") == 0;
    item.node = value->type == NODE_NULL || reset ? NULL : value;
    item.key = member->key ? member->key->text : item.key;
    item.line = (member->key ? member->key : value)->at.line;
    return item;
}

struct config_item config_named(struct config_item map, const char *key)
{
    size_t count = config_count(map, NODE_MAP), matches = 0;
    struct config_item found = map;
    found.node = NULL;
    source_spend(map.source, count * (1 + strlen(key) / 16));
    for (size_t i = 0; i < count; i++) {
        if (!is_key(map.dialect, map.node->members.items[i].key->text, key))
            continue;
        found = config_element(map, i);
        if (matches++)
            source_refuse(map.source, found.line, "%s is there in two spellings; keep one", key);
    }
    return found;
}

struct config_item config_at(struct config_item map, const char *path)
{
    AUTO_FREE char *keys = xstrdup(path);
    for (char *rest = keys; rest;)
        map = config_named(map, strsep(&rest, "/"));
    return map;
}

struct fact config_fact(struct config_item item)
{
    struct fact fact = { .key = item.key, .line = item.line };
    if (has_shape(item, NODE_SCALAR) && source_spend(item.source, item.node->text_size))
        fact.text = item.node->text;
    return fact_expand(item.source, item.dialect, fact);
}

const char *config_text(struct config_item item)
{
    const char *text = config_fact(item).text;
    return text ? text : "";
}

void config_read_keys(struct config_item map, const struct fact_key *keys,
                      struct container *container)
{
    for (; keys->path; keys++) {
        struct config_item value = config_at(map, keys->path);
        if (keys->kind < FACT_CPU_SHARE)
            container_add(container, keys->kind, config_fact(value));
        else
            CONFIG_EACH (item, value, NODE_LIST)
                container_add(container, keys->kind, config_fact(item));
    }
}

struct fact config_variable(const char *name, struct config_item value)
{
    struct fact fact = config_fact(value);
    return fact_saying(fact,
                       fact.text ? source_text(value.source, "%s=%s", name, fact.text) : name);
}

void config_read_variables(struct config_item item, enum fact_kind kind,
                           struct container *container)
{
    bool named = config_is(item, NODE_MAP);
    CONFIG_EACH (each, item, named ? NODE_MAP : NODE_LIST)
        container_add(container, kind, named ? config_variable(each.key, each) : config_fact(each));
}
