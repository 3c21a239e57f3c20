/* The folder that a change set's paths start from. A linked worktree or a submodule has its
 * repository somewhere else, and the paths under .git then lead there. Failure is -1 with errno
 * set.
 */
#pragma once

#include "base/tree.h"

struct work_tree {
    int fd;
    int repository_fd; /* 0 for none, so that a folder alone is just { fd } */
};

#define AUTO_WORK_TREE __attribute__((cleanup(work_tree_close)))

/* Both paths are canonical, and `repository` may be NULL. On failure `fd` is -1. */
struct work_tree work_tree_at(const char *top, const char *repository);
void work_tree_close(struct work_tree *tree);

/* As open_beneath() and make_folders_beneath(). */
int work_tree_open(struct work_tree tree, const char *path, int flags);
int work_tree_make_folders(struct work_tree tree, const char *path, mode_t mode);
/* As lstat(), which follows a link on the way. So it is good only for noticing a change. */
int work_tree_stat(struct work_tree tree, const char *path, struct stat *status);
/* As tree_walk(). A repository's files come first, and .git itself is then not visited. */
int work_tree_walk(struct work_tree tree, tree_visitor *visit, void *context, struct error *err);
