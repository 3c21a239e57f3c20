#include "inside/bridge/share_nodes.h"

#include <search.h>
#include <string.h>

#include "base/buffer.h"

#define FIRST_NODE (SHARE_ROOT_NODE + 1)

struct share_node {
    uint32_t number, parent;
    char name[];
};

static int compare(const void *first, const void *second)
{
    const struct share_node *one = first, *other = second;
    if (one->parent != other->parent)
        return one->parent < other->parent ? -1 : 1;
    return strcmp(one->name, other->name);
}

uint64_t share_nodes_add(struct share_nodes *nodes, uint64_t parent, const char *name)
{
    size_t size = strlen(name) + 1;
    struct share_node *node = xcalloc(1, sizeof(*node) + size);
    node->number = (uint32_t)(FIRST_NODE + nodes->numbered.count);
    node->parent = (uint32_t)parent;
    memcpy(node->name, name, size);
    struct share_node **found = nodes->numbered.count < SHARE_MOST_NODES
                                    ? tsearch(node, &nodes->by_name, compare)
                                    : tfind(node, &nodes->by_name, compare);
    if (found && *found == node)
        *VECTOR_ADD(&nodes->numbered) = node; // NOLINT(bugprone-sizeof-expression)
    else
        free(node);
    return found ? (*found)->number : 0;
}

/* The depth is bounded: a node is added only below a path that could be opened. */
static void add_path(const struct share_nodes *nodes, uint64_t number, struct buffer *path)
{
    if (number == SHARE_ROOT_NODE)
        return;
    const struct share_node *node = nodes->numbered.items[number - FIRST_NODE];
    add_path(nodes, node->parent, path);
    buffer_format(path, "%s%s", path->size ? "/" : "", node->name);
}

char *share_nodes_path(const struct share_nodes *nodes, uint64_t number)
{
    if (number < SHARE_ROOT_NODE || number >= FIRST_NODE + nodes->numbered.count)
        return NULL;
    struct buffer path = { 0 };
    add_path(nodes, number, &path);
    return buffer_take(&path);
}

uint64_t share_nodes_parent(const struct share_nodes *nodes, uint64_t number)
{
    return number == SHARE_ROOT_NODE ? number : nodes->numbered.items[number - FIRST_NODE]->parent;
}

void share_nodes_free(struct share_nodes *nodes)
{
    tdestroy(nodes->by_name, free);
    free(nodes->numbered.items);
}
