#include "judges/assess/conform.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/units.h"
#include "judges/assess/moment.h"
#include "supervisor/plan/fields.h"

#define MOST_CHOICES 16

struct place {
    const json_t *definitions;
    const struct node *node;
    const char *path; /* "evidence[2].time", or "" at the top */
    const char *help; /* the schema's description of it, or NULL */
};

static json_t *conform_value(const json_t *schema, struct place place, struct error *err);

/* Both give NULL, with the place before the error. */
static json_t *placed(const struct place *place, const struct node *node, struct error *err)
{
    if (*place->path)
        error_write_before(err, "%s", place->path);
    error_write_before(err, "line %u, column %u", node->at.line, node->at.column);
    return NULL;
}

static json_t *wrong(const struct place *place, const char *problem, struct error *err)
{
    error_write(err, "%s%s%s", problem, place->help ? ". " : "", place->help ? place->help : "");
    return placed(place, place->node, err);
}

static const json_t *resolve(const json_t *schema, struct place *place)
{
    const char *reference = json_field(schema, "$ref");
    place->help = json_field(schema, "description");
    if (reference)
        schema = json_object_get(place->definitions, strrchr(reference, '/') + 1);
    if (!place->help)
        place->help = json_field(schema, "description");
    return schema;
}

static bool exceeds(const json_t *schema, const char *keyword, size_t count)
{
    const json_t *most = json_object_get(schema, keyword);
    return most && count > (size_t)json_integer_value(most);
}

static json_t *too_many(const json_t *schema, const char *keyword, const char *what,
                        const struct place *place, struct error *err)
{
    error_write(err, "it has more than %lld %s", json_count(schema, keyword), what);
    return placed(place, place->node, err);
}

static json_t *plain_scalar(const struct node *node)
{
    if (node->type == NODE_NULL)
        return json_null();
    json_t *value = node->quoted || !*node->text || !strchr("tf-0123456789", *node->text)
                        ? NULL
                        : json_loads(node->text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    return value ? value : json_text(node->text);
}

/* For what the schema leaves open. */
static json_t *plain_value(const struct node *node)
{
    if (node->text)
        return plain_scalar(node);
    json_t *all = node->type == NODE_MAP ? json_object() : json_array();
    VECTOR_EACH (member, &node->members) {
        if (member->key)
            json_object_set_new(all, member->key->text, plain_value(member->value));
        else
            json_array_append_new(all, plain_value(member->value));
    }
    return all;
}

static json_t *conform_choice(const json_t *words, const struct place *place, struct error *err)
{
    const char *choices[MOST_CHOICES + 1] = { 0 };
    for (size_t i = 0; i < MOST_CHOICES; i++)
        choices[i] = json_string_value(json_array_get(words, i));
    if (choose("value", place->node->text, choices, err) < 0)
        return placed(place, place->node, err);
    return json_text(place->node->text);
}

static json_t *conform_number(const json_t *schema, const struct place *place, struct error *err)
{
    json_auto_t *value =
        json_loads(place->node->text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *only = json_object_get(schema, "const");
    if (only && json_number_value(value) != json_number_value(only)) {
        error_write(err, "this cordon reads version %g", json_number_value(only));
        return placed(place, place->node, err);
    }
    if (!json_is_number(value) || json_number_value(value) < 0)
        return wrong(place, "it must be a number, 0 or more, with no unit", err);
    return json_incref(value);
}

static json_t *conform_scalar(const json_t *schema, const struct place *place, struct error *err)
{
    const char *text = place->node->text;
    uint64_t duration;
    int64_t moment;
    struct digest digest;
    if (!text)
        return wrong(place, "it must be one value, not a list or a map", err);
    if (place->node->type == NODE_NULL || !text[strspn(text, " \t\n")])
        return wrong(place, "it is empty; fill it in", err);
    if (json_object_get(schema, "enum"))
        return conform_choice(json_object_get(schema, "enum"), place, err);
    if (json_object_get(schema, "const") || json_field_is(schema, "type", "number"))
        return conform_number(schema, place, err);
    if (json_field_is(schema, "format", "cordon-duration"))
        return amount_parse(text, UNIT_MILLISECONDS, &duration, err) < 0
                   ? placed(place, place->node, err)
                   : json_integer((json_int_t)duration);
    if (json_field_is(schema, "format", "date-time") && !moment_parse(text, &moment))
        return wrong(place, "it must be a date and a time", err);
    if (json_object_get(schema, "pattern") && !digest_parse(text, &digest))
        return wrong(place, "it must be sha256: and 64 hex digits", err);
    size_t characters = 0;
    for (const char *next = text; *next; next++)
        characters += (*next & 0xc0) != 0x80;
    return exceeds(schema, "maxLength", characters)
               ? too_many(schema, "maxLength", "characters", place, err)
               : json_text(text);
}

static json_t *conform_list(const json_t *schema, const struct place *place, struct error *err)
{
    const struct node *list = place->node;
    if (list->type != NODE_LIST)
        return wrong(place, "it must be a list, in [ ]", err);
    if (!list->members.count && json_object_get(schema, "minItems"))
        return wrong(place, "it needs at least one entry", err);
    if (exceeds(schema, "maxItems", list->members.count))
        return too_many(schema, "maxItems", "entries", place, err);
    json_auto_t *all = json_array();
    for (size_t i = 0; i < list->members.count; i++) {
        AUTO_FREE char *path = xformat("%s[%zu]", place->path, i);
        struct place item = { place->definitions, list->members.items[i].value, path };
        json_t *value = conform_value(json_object_get(schema, "items"), item, err);
        if (!value)
            return NULL;
        json_array_append_new(all, value);
    }
    return json_incref(all);
}

/* The first key that the schema requires and the map lacks, or NULL. */
static const char *lacking(const json_t *schema, const struct node *map)
{
    size_t index;
    const json_t *key;
    json_array_foreach (json_object_get(schema, "required"), index, key)
        if (!node_get(map, json_string_value(key)))
            return json_string_value(key);
    return NULL;
}

static const json_t *branch_of(const json_t *schema, const struct node *node)
{
    const json_t *condition = json_object_get(schema, "if");
    return condition ? json_object_get(schema, lacking(condition, node) ? "else" : "then") : NULL;
}

static json_t *conform_member(const json_t *schema, const struct member *member,
                              const struct place *map, struct error *err)
{
    const char *key = member->key->text, *known, *keys[MOST_CHOICES + 1] = { 0 };
    json_t *properties = json_object_get(schema, "properties"), *ignored;
    const json_t *own = json_object_get(properties, key), *branch = branch_of(schema, map->node);
    const json_t *others = json_object_get(schema, "additionalProperties");
    AUTO_FREE char *path = xformat("%s%s%.60s", map->path, *map->path ? "." : "", key);
    struct place place = { map->definitions, member->value, path,
                           json_field(branch, "description") };
    if (json_is_false(json_object_get(json_object_get(branch, "properties"), key)))
        return wrong(&place, "it does not belong here", err);
    if (own || json_is_object(others))
        return conform_value(own ? own : others, place, err);
    if (!others)
        return plain_value(member->value);
    size_t count = 0;
    json_object_foreach (properties, known, ignored)
        if (count < MOST_CHOICES)
            keys[count++] = known;
    choose("key", key, keys, err);
    return placed(map, member->key, err);
}

static json_t *conform_map(const json_t *schema, const struct place *place, struct error *err)
{
    if (place->node->type != NODE_MAP)
        return wrong(place, "it must be a map of keys and values", err);
    if (exceeds(schema, "maxProperties", place->node->members.count))
        return too_many(schema, "maxProperties", "keys", place, err);
    json_auto_t *all = json_object();
    VECTOR_EACH (member, &place->node->members) {
        json_t *value = conform_member(schema, member, place, err);
        if (!value)
            return NULL;
        json_object_set_new(all, member->key->text, value);
    }
    const char *key = lacking(schema, place->node);
    if (!key)
        key = lacking(branch_of(schema, place->node), place->node);
    if (!key)
        return json_incref(all);
    struct place lack = *place;
    resolve(json_object_get(json_object_get(schema, "properties"), key), &lack);
    AUTO_FREE char *problem = xformat("it needs the key \"%s\"", key);
    return wrong(&lack, problem, err);
}

static json_t *conform_value(const json_t *schema, struct place place, struct error *err)
{
    schema = resolve(schema, &place);
    /* Ignoring a tag would turn [!publish] into a list of nothing. */
    if (place.node->tag)
        return wrong(&place, "put a value that starts with ! in quotes", err);
    if (json_field_is(schema, "type", "object"))
        return conform_map(schema, &place, err);
    if (json_field_is(schema, "type", "array"))
        return conform_list(schema, &place, err);
    const json_t *branch = branch_of(schema, place.node);
    return branch ? conform_value(branch, place, err) : conform_scalar(schema, &place, err);
}

json_t *conform(const json_t *schema, const struct node *document, struct error *err)
{
    return conform_value(schema, (struct place){ json_object_get(schema, "$defs"), document, "" },
                         err);
}
