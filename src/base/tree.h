/* Walking and emptying a tree that somebody else made. No symlink is followed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* This bounds the descriptors and the stack of a walk. */
#define TREE_DEEPEST 200
/* The longest path of a folder that is entered, so that any name in it fits in PATH_MAX. */
#define TREE_LONGEST_FOLDER 3800

struct tree_entry {
    int parent_fd;
    const char *name;
    const char *path; /* from the top of the walk */
    struct stat status;
    /* Set when a folder is visited a second time because it could not be listed: the errno, which
     * is ENAMETOOLONG if it lies too deep. */
    int unlisted;
};

enum tree_step {
    TREE_FAILED = -1, /* the visitor has set the error */
    TREE_ENTER,
    TREE_SKIP, /* do not enter this folder */
    TREE_STOP,
};

typedef enum tree_step tree_visitor(void *context, const struct tree_entry *entry,
                                    struct error *err);

/* Visits all that is under `dir_fd`, a folder before its contents, names in order. */
int tree_walk(int dir_fd, tree_visitor *visit, void *context, struct error *err);

/* Removes all that is under `dir_fd`, however deep and whatever its modes. Nothing else may be
 * changing it. -1 with errno set on failure. */
int tree_empty(int dir_fd);
/* The same for `name` itself and what it holds. That it is missing is no failure. */
int tree_remove(int dir_fd, const char *name);
