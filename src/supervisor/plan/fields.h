/* Typed values from the tree of a profile or a policy. Every error has its line and column. A key
 * that is missing or null leaves its result alone. Texts belong to the tree. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/limit.h"

#define SETTINGS_MOST_BYTES MIB
#define SETTINGS_MOST_ITEMS 1000

/* The index of `word` in `choices`, which end with NULL. The error suggests the nearest. */
int choose(const char *what, const char *word, const char *const *choices, struct error *err);

/* The one document of a file: a map that has `version: 1` and only these keys. NULL on error. */
const struct node *fields_root(const struct tree *tree, const char *const *keys, struct error *err);
/* Checks that a node is missing, null, or a map with only these keys. */
int fields_check(const struct node *map, const char *what, const char *const *keys,
                 struct error *err);

/* Checks that the node is one value, and not empty. The second also appends its text. */
int node_check_text(const struct node *node, const char *what, struct error *err);
int node_add_text(const struct node *node, const char *what, struct strings *texts,
                  struct error *err);
/* Blank text counts as missing. */
int field_text(const struct node *map, const char *key, const char **text, struct error *err);
/* The same, but it replaces the string that `*slot` owns. */
int field_copy(const struct node *map, const char *key, char **slot, struct error *err);
int field_needed(const struct node *map, const char *key, const char **text, struct error *err);
int field_switch(const struct node *map, const char *key, bool *value, struct error *err);
int field_amount(const struct node *map, const struct limit_kind *kind, uint64_t *value,
                 struct error *err);
/* Reads the map under `limits`. */
int field_limits(const struct node *map, struct limits *limits, struct error *err);

/* Calls `read` for each item of a list. A lone value is a list of one. */
typedef int item_reader(void *context, const struct node *item, struct error *err);
int field_each(const struct node *map, const char *key, item_reader *read, void *context,
               struct error *err);

/* Gives `result` back, with the node's place added to an error. */
int located(int result, const struct node *node, struct error *err);
