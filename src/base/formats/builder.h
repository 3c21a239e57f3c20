/* Builds a tree from a reader's events, and holds every syntax to the same bounds. */
#pragma once

#include "base/formats/tree.h"

struct builder {
    struct tree *tree;
    struct {
        struct node *node;
        const struct node *key; /* that waits for its value */
    } open[TREE_MOST_DEPTH];
    size_t depth;
};

/* A node that the tree owns and that is not yet placed. */
struct node *builder_node(struct builder *builder, enum node_type type, struct position at);
int builder_set_text(struct node *node, const char *text, size_t size, struct error *err);
/* Places a finished node as the next key, value or document. */
int builder_place(struct builder *builder, const struct node *node, struct error *err);
int builder_open(struct builder *builder, struct node *node, struct error *err);
/* Finishes and places the innermost list or map. */
int builder_close(struct builder *builder, struct error *err);

/* A map's members in the order of their keys. The caller frees. */
RETURNS_MEMORY struct member *members_sorted(const struct node *map);

/* The readers of `tree->text`. A fault of JSON's syntax has the code EILSEQ. */
int read_json(struct tree *tree, struct error *err);
int read_yaml(struct tree *tree, struct error *err);
