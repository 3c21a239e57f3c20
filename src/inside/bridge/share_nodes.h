/* The files of the share that the guest has been told of. Each has a number for good, which is its
 * FUSE node and its inode, and stands for a path: no descriptor is held on the guest's behalf. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

#define SHARE_ROOT_NODE 1
/* It bounds what a guest can make the server remember. */
#define SHARE_MOST_NODES 2000000

/* Zeroed, it holds only the root. */
struct share_nodes {
    VECTOR(struct share_node *) numbered;
    void *by_name; /* a tsearch() tree */
};

/* The number of `name` in the folder `parent`, which must be known. 0 if there is no room. */
uint64_t share_nodes_add(struct share_nodes *nodes, uint64_t parent, const char *name);
/* From the root, which is "". NULL for an unknown number. The caller frees. */
char *share_nodes_path(const struct share_nodes *nodes, uint64_t number);
/* Of a known node. The root is its own. */
uint64_t share_nodes_parent(const struct share_nodes *nodes, uint64_t number);
void share_nodes_free(struct share_nodes *nodes);
