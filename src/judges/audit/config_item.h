/* A place in a file, which need not hold anything. A value of the wrong shape ends the audit, since
 * to skip it would be to pass what was not read. */
#pragma once

#include "judges/audit/source.h"

struct config_item {
    const struct source *source;
    enum dialect dialect;
    const struct node *node; /* NULL if nothing, or null, is there */
    const char *key;         /* of a list's item, the list's */
    unsigned line;           /* of the key; of a missing one, that of the nearest above */
};

bool dialect_ignores_case(enum dialect dialect);
/* `path` is keys parted by slashes. */
struct config_item config_at(struct config_item map, const char *path);
/* One key, which may hold a slash. */
struct config_item config_named(struct config_item map, const char *key);
bool config_is(struct config_item item, enum node_type type);
/* Whether it is a map with that key, be its value null. Any shape will do. */
bool config_has(struct config_item item, const char *key);
/* The number of items of a list, or of members of a map. One value is a list of one. */
size_t config_count(struct config_item item, enum node_type type);
struct config_item config_element(struct config_item item, size_t index);
struct fact config_fact(struct config_item item);
/* "" for nothing. */
const char *config_text(struct config_item item);

#define CONFIG_EACH(item, whole, type)                                                             \
    for (struct config_item item##_all = (whole), item, *item##_go = &item##_all; item##_go;       \
         item##_go = NULL)                                                                         \
        for (size_t item##_index = 0; item##_index < config_count(item##_all, type) &&             \
                                      ((item) = config_element(item##_all, item##_index), true);   \
             item##_index++)

/* A key that says one kind of fact, in one value or a list of them. A table ends with zeros. */
struct fact_key {
    const char *path;
    enum fact_kind kind;
};

void config_read_keys(struct config_item map, const struct fact_key *keys,
                      struct container *container);
/* A list of NAME=VALUE, or a map from names to values. */
void config_read_variables(struct config_item item, enum fact_kind kind,
                           struct container *container);
/* NAME=VALUE at the value's place; NAME alone if there is no value. */
struct fact config_variable(const char *name, struct config_item value);
