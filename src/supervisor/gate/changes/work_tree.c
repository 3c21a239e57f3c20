#include "supervisor/gate/changes/work_tree.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/plan/project.h"

struct work_tree work_tree_at(const char *top, const char *repository)
{
    struct work_tree tree = { open_canonical(top, O_PATH | O_DIRECTORY) };
    if (tree.fd >= 0 && repository &&
        (tree.repository_fd = open_canonical(repository, O_PATH | O_DIRECTORY)) < 0)
        work_tree_close(&tree);
    return tree;
}

void work_tree_close(struct work_tree *tree)
{
    close_fd(&tree->fd);
    if (tree->repository_fd)
        close_fd(&tree->repository_fd);
    tree->repository_fd = 0;
}

/* Gives the folder that has the path, and makes the path start from there. */
static int locate(struct work_tree tree, const char **path)
{
    const char *below = tree.repository_fd ? path_below(*path, GIT_NAME) : NULL;
    *path = below ? below : *path;
    return below ? tree.repository_fd : tree.fd;
}

int work_tree_open(struct work_tree tree, const char *path, int flags)
{
    int folder = locate(tree, &path);
    return open_beneath(folder, path, flags, 0);
}

int work_tree_stat(struct work_tree tree, const char *path, struct stat *status)
{
    int folder = locate(tree, &path);
    return fstatat(folder, path, status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

int work_tree_make_folders(struct work_tree tree, const char *path, mode_t mode)
{
    int folder = locate(tree, &path);
    return make_folders_beneath(folder, path, mode);
}

struct walk {
    tree_visitor *visit;
    void *context;
};

static enum tree_step visit_in_repository(void *context, const struct tree_entry *entry,
                                          struct error *err)
{
    const struct walk *walk = context;
    AUTO_FREE char *path = path_join(GIT_NAME, entry->path);
    struct tree_entry named = *entry;
    named.path = path;
    return walk->visit(walk->context, &named, err);
}

static enum tree_step visit_beside_it(void *context, const struct tree_entry *entry,
                                      struct error *err)
{
    const struct walk *walk = context;
    return strcmp(entry->path, GIT_NAME) == 0 ? TREE_SKIP : walk->visit(walk->context, entry, err);
}

int work_tree_walk(struct work_tree tree, tree_visitor *visit, void *context, struct error *err)
{
    struct walk walk = { visit, context };
    if (!tree.repository_fd)
        return tree_walk(tree.fd, visit, context, err);
    return tree_walk(tree.repository_fd, visit_in_repository, &walk, err) < 0
               ? -1
               : tree_walk(tree.fd, visit_beside_it, &walk, err);
}
