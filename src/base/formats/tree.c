#include "base/formats/tree.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/builder.h"
#include "base/formats/encoding.h"
#include "base/text.h"
#include "base/units.h"

static void drop_nodes(struct tree *tree)
{
    VECTOR_EACH (node, &tree->nodes) {
        free((*node)->text);
        free((*node)->tag);
        free((*node)->members.items);
        free(*node);
    }
    tree->nodes.count = tree->documents.count = 0;
}

void tree_free(struct tree *tree)
{
    drop_nodes(tree);
    free(tree->nodes.items);
    free(tree->documents.items);
    buffer_free(&tree->text);
    *tree = (struct tree){ 0 };
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* What is not JSON may still be YAML in flow style. If it is neither, the error is that of the
 * syntax that its author seems to have meant. */
static int read_json_or_yaml(struct tree *tree, struct error *err)
{
    if (read_json(tree, err) == 0)
        return 0;
    if (err->number != EILSEQ)
        return -1;
    struct error as_json = *err;
    drop_nodes(tree);
    if (read_yaml(tree, err) == 0)
        return 0;
    if (strchr("\"/{", *skip_space(skip_space(tree->text.data) + 1)))
        *err = as_json;
    return -1;
}

int tree_parse(struct tree *tree, const char *data, size_t size, struct error *err)
{
    if (encoding_normalize(data, size, &tree->text, err) < 0)
        return -1;
    char first = *skip_space(buffer_text(&tree->text));
    return first == '{' || first == '[' || starts_with(buffer_text(&tree->text), "//") ||
                   (tree->loose_json && first == '/')
               ? read_json_or_yaml(tree, err)
               : read_yaml(tree, err);
}

int tree_read(struct tree *tree, const char *path, size_t most, struct error *err)
{
    /* Look before opening: a FIFO would wait for a writer, and a device may act on being opened. */
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "read it");
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is %s; name a regular file",
                         S_ISDIR(status.st_mode) ? "a folder" : "a pipe, socket or device");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_BUFFER struct buffer data = { 0 };
    if (fd >= 0 && read_all(fd, most, &data) == 0)
        return tree_parse(tree, buffer_text(&data), data.size, err);
    if (errno == EFBIG)
        return error_set(err, "it is too large: the most is %s",
                         amount_format(most, UNIT_BYTES).text);
    return error_errno(err, "read it");
}

const struct node *node_get(const struct node *map, const char *key)
{
    if (!map || map->type != NODE_MAP)
        return NULL;
    VECTOR_EACH (member, &map->members)
        if (strcmp(member->key->text, key) == 0)
            return member->value;
    return NULL;
}

static void hash_node(struct hasher *hasher, const struct node *node)
{
    uint32_t head = htobe32((uint32_t)node->members.count << 2 | node->type);
    hasher_add(hasher, &head, sizeof(head));
    if (node->type == NODE_SCALAR)
        hasher_add(hasher, node->text, node->text_size + 1);
    AUTO_FREE struct member *sorted = node->type == NODE_MAP ? members_sorted(node) : NULL;
    for (size_t i = 0; i < node->members.count; i++) {
        if (sorted)
            hasher_add(hasher, sorted[i].key->text, sorted[i].key->text_size + 1);
        hash_node(hasher, sorted ? sorted[i].value : node->members.items[i].value);
    }
}

struct digest node_digest(const struct node *node)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hash_node(&hasher, node);
    return hasher_digest(&hasher);
}

struct position position_of(const char *text, size_t offset)
{
    struct position at = { 1, 1 };
    for (size_t i = 0; i < offset && text[i]; i++) {
        if (text[i] == '\n')
            at = (struct position){ at.line + 1, 1 };
        else
            at.column += (text[i] & 0xc0) != 0x80;
    }
    return at;
}
