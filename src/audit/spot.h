/* A place in a file, which need not hold anything. A value of the wrong shape ends the audit, since
 * to skip it would be to pass what was not read. */
#pragma once

#include "audit/source.h"

struct spot {
    const struct source *source;
    enum dialect dialect;
    const struct node *node; /* NULL if nothing, or null, is there */
    const char *key;         /* of a list's item, the list's */
    unsigned line;           /* of the key; of a missing one, that of the nearest above */
};

bool dialect_ignores_case(enum dialect dialect);
/* `path` is keys parted by slashes. */
struct spot spot_at(struct spot map, const char *path);
/* One key, which may hold a slash. */
struct spot spot_named(struct spot map, const char *key);
bool spot_is(struct spot spot, enum node_type type);
/* Whether it is a map with that key, be its value null. Any shape will do. */
bool spot_has(struct spot spot, const char *key);
/* The number of items of a list, or of members of a map. One value is a list of one. */
size_t spot_count(struct spot spot, enum node_type type);
struct spot spot_item(struct spot spot, size_t index);
struct fact spot_fact(struct spot spot);
/* "" for nothing. */
const char *spot_text(struct spot spot);

#define SPOT_EACH(item, whole, type)                                                               \
    for (struct spot item##_all = (whole), item, *item##_go = &item##_all; item##_go;              \
         item##_go = NULL)                                                                         \
        for (size_t item##_index = 0; item##_index < spot_count(item##_all, type) &&               \
                                      ((item) = spot_item(item##_all, item##_index), true);        \
             item##_index++)

/* A key that says one kind of fact, in one value or a list of them. A table ends with zeros. */
struct fact_key {
    const char *path;
    enum fact_kind kind;
};

void spot_read_keys(struct spot map, const struct fact_key *keys, struct container *container);
/* A list of NAME=VALUE, or a map from names to values. */
void spot_read_variables(struct spot spot, enum fact_kind kind, struct container *container);
/* NAME=VALUE at the value's place; NAME alone if there is no value. */
struct fact spot_variable(const char *name, struct spot value);
