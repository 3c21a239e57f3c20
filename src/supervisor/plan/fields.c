#include "supervisor/plan/fields.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/plan/draft.h"

#define LONGEST_WORD 60

static const char *nearest_choice(const char *word, const char *const *choices)
{
    char small[LONGEST_WORD + 1] = "";
    for (size_t i = 0; i < LONGEST_WORD && word[i]; i++)
        small[i] = (char)tolower((unsigned char)word[i]);
    const char *nearest = NULL;
    size_t best = strlen(small) / 3 + 2;
    for (; *choices; choices++) {
        size_t distance = spelling_distance(small, *choices);
        if (strlen(small) >= 3 && (starts_with(*choices, small) || starts_with(small, *choices)))
            distance = distance < 2 ? distance : 2;
        if (distance < best && distance < strlen(*choices)) {
            best = distance;
            nearest = *choices;
        }
    }
    return nearest;
}

int choose(const char *what, const char *word, const char *const *choices, struct error *err)
{
    for (int i = 0; choices[i]; i++)
        if (strcmp(word, choices[i]) == 0)
            return i;
    const char *nearest = nearest_choice(word, choices);
    if (nearest)
        return error_set(err, "unknown %s \"%.200s\"; did you mean %s?", what, word, nearest);
    AUTO_BUFFER struct buffer all = { 0 };
    for (size_t i = 0; choices[i]; i++)
        buffer_format(&all, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return error_set(err, "unknown %s \"%.200s\"; use %s", what, word, buffer_text(&all));
}

int located(int result, const struct node *node, struct error *err)
{
    return result < 0 ? error_locate(err, node->at) : result;
}

static bool is_absent(const struct node *node)
{
    return !node || node->type == NODE_NULL;
}

int fields_check(const struct node *map, const char *what, const char *const *keys,
                 struct error *err)
{
    if (is_absent(map))
        return 0;
    if (map->type != NODE_MAP)
        return error_at(err, map->at, "%s must be a map of keys and values, such as \"%s: ...\"",
                        what, keys[0]);
    VECTOR_EACH (member, &map->members)
        if (choose("key", member->key->text, keys, err) < 0)
            return error_locate(err, member->key->at);
    return 0;
}

const struct node *fields_root(const struct tree *tree, const char *const *keys, struct error *err)
{
    const struct node *root = tree->documents.count ? tree->documents.items[0] : NULL;
    const char *version = NULL;
    int result = 0;
    /* Ignoring a tag would turn [!secret] into a list of nothing. */
    VECTOR_EACH (node, &tree->nodes)
        if ((*node)->tag && result == 0)
            result = error_at(err, (*node)->at, "put a value that starts with ! in quotes");
    if (result < 0 || field_text(root, "version", &version, err) < 0)
        return NULL;
    if (tree->documents.count > 1)
        result = error_at(err, tree->documents.items[1]->at, "a second document starts; keep one");
    else if (version && strcmp(version, "1") != 0 && strcmp(version, "1.0") != 0)
        result = error_at(err, node_get(root, "version")->at,
                          "this cordon reads version 1, not \"%.20s\"", version);
    else if (fields_check(root, "the file", keys, err) < 0)
        result = -1;
    else if (!version)
        result = error_set(err, "%s; start it with \"version: 1\"",
                           root ? "it has no version" : "it is empty");
    return result < 0 ? NULL : root;
}

int node_check_text(const struct node *node, const char *what, struct error *err)
{
    if (node->type == NODE_NULL || (node->text && !*node->text))
        return error_at(err, node->at, "%s is empty; fill it in or remove it", what);
    if (node->type != NODE_SCALAR)
        return error_at(err, node->at, "%s must be one value, not a %s", what,
                        node->type == NODE_MAP ? "map" : "list");
    return 0;
}

int node_add_text(const struct node *node, const char *what, struct strings *texts,
                  struct error *err)
{
    if (node_check_text(node, what, err) < 0)
        return -1;
    strings_add(texts, node->text);
    return 0;
}

int field_text(const struct node *map, const char *key, const char **text, struct error *err)
{
    const struct node *node = node_get(map, key);
    if (is_absent(node) || (node->text && !node->text[strspn(node->text, " \t\n")]))
        return 0;
    *text = node->text;
    return node_check_text(node, key, err);
}

int field_needed(const struct node *map, const char *key, const char **text, struct error *err)
{
    *text = NULL;
    if (field_text(map, key, text, err) < 0)
        return -1;
    return *text ? 0 : error_at(err, map->at, "this entry needs a \"%s\"", key);
}

int field_switch(const struct node *map, const char *key, bool *value, struct error *err)
{
    static const char *const spellings[] = { "false", "true", "no", "yes", "off", "on" };
    const char *text = NULL;
    if (field_text(map, key, &text, err) < 0)
        return -1;
    for (size_t i = 0; text && i < ARRAY_LEN(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    }
    return text ? error_at(err, node_get(map, key)->at, "%s must be true or false", key) : 0;
}

int field_amount(const struct node *map, const struct limit_kind *kind, uint64_t *value,
                 struct error *err)
{
    const char *text = NULL;
    if (field_text(map, kind->key, &text, err) < 0)
        return -1;
    /* Some writers of JSON give every number a fraction. */
    AUTO_FREE char *whole = text && ends_with(text, ".0") ? xstrndup(text, strlen(text) - 2) : NULL;
    if (text && amount_of_kind(kind, whole ? whole : text, value, err) < 0)
        return located(error_context(err, "%s", kind->key), node_get(map, kind->key), err);
    return 0;
}

int field_limits(const struct node *map, struct limits *limits, struct error *err)
{
    const struct node *node = node_get(map, "limits");
    const char *keys[LIMIT_COUNT + 1] = { 0 };
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        keys[i] = limit_kinds[i].key;
    if (fields_check(node, "limits", keys, err) < 0)
        return -1;
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (field_amount(node, &limit_kinds[i], &limits->of[i], err) < 0)
            return -1;
    return 0;
}

int field_each(const struct node *map, const char *key, item_reader *read, void *context,
               struct error *err)
{
    const struct node *node = node_get(map, key);
    if (is_absent(node))
        return 0;
    if (node->type != NODE_LIST)
        return read(context, node, err);
    if (node->members.count > SETTINGS_MOST_ITEMS)
        return error_at(err, node->at, "%s has more than %d entries", key, SETTINGS_MOST_ITEMS);
    VECTOR_EACH (member, &node->members)
        if (read(context, member->value, err) < 0)
            return -1;
    return 0;
}

int field_copy(const struct node *map, const char *key, char **slot, struct error *err)
{
    const char *text = NULL;
    if (field_text(map, key, &text, err) < 0)
        return -1;
    if (text) {
        free(*slot);
        *slot = xstrdup(text);
    }
    return 0;
}
