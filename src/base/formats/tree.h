/* YAML and JSON read into one tree that knows where each value stands. The file may be hostile:
 * its size, depth and aliases are bounded, and no text in the tree holds a NUL or invalid UTF-8.
 * The tree owns its nodes. Errors start with "line L, column C: " where there is a place. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/formats/digest.h"

#define TREE_MOST_DEPTH 64
/* Both count an alias as all that it stands for, so they bound any walk of the tree. */
#define TREE_MOST_NODES 200000
#define TREE_MOST_TEXT (16 << 20)

enum node_type {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct position {
    unsigned line, column; /* from 1, in characters */
};

struct member {
    const struct node *key; /* NULL in a list */
    const struct node *value;
};

struct node {
    enum node_type type;
    struct position at;
    char *text;  /* of a scalar or a null, as written: 010 and "010" differ only in `quoted` */
    bool quoted; /* it is a string, whatever it looks like */
    char *tag;   /* a YAML tag that is not a standard one, or NULL */
    /* In the file's order. A map has each key once, and what `<<` merges comes last. */
    VECTOR(struct member) members;
    size_t node_count, text_size, height; /* of all that is beneath, itself too */
};

struct tree {
    VECTOR(const struct node *) documents; /* without the empty ones */
    struct buffer text;                    /* the file as UTF-8 with LF line ends */
    VECTOR(struct node *) nodes;
    /* Set before reading: JSON may have comments, trailing commas and several documents. */
    bool loose_json;
};

#define AUTO_TREE __attribute__((cleanup(tree_free)))

/* Both fill a zeroed tree. Free it after a failure too. */
int tree_parse(struct tree *tree, const char *data, size_t size, struct error *err);
/* Refuses what is not a regular file of at most `most` bytes. The error leaves out the path. */
int tree_read(struct tree *tree, const char *path, size_t most, struct error *err);
void tree_free(struct tree *tree);

/* The value of a key. NULL if it is missing, or if `map` is NULL or no map. */
const struct node *node_get(const struct node *map, const char *key);
/* Of the content alone: not of its syntax, its comments or the order of its keys. */
struct digest node_digest(const struct node *node);

/* Where an offset of UTF-8 text is. */
struct position position_of(const char *text, size_t offset);
/* Puts the place before the error's text, and returns -1. */
#define error_locate(err, at) error_context(err, "line %u, column %u", (at).line, (at).column)
#define error_at(err, at, ...) (error_write(err, __VA_ARGS__), error_locate(err, at))
