/* Brings a folder to one side of a change set. Each path changes in one step, and the set holds the
 * bytes of both sides, so that an attempt that was cut short at any point can be rolled back. */
#pragma once

#include "supervisor/gate/changes/change_set.h"

/* The hidden name of a file on its way to the path of a set's change. */
struct draft_name {
    char text[64];
};
struct draft_name draft_name(const struct change_set *set, const char *path);
/* The deepest folder above `path` that exists, where its draft is made. The caller closes it. */
int open_nearest_folder(struct work_tree tree, const char *path);
void remove_drafts(const struct change_set *set, struct work_tree tree);

/* Writes every new file under its draft name before it changes anything. A path that is on neither
 * side fails with EBUSY in `err->number`. After a failure, roll back. `cancel_fd` may be -1. */
int transaction_run(const struct change_set *set, struct work_tree tree, enum side to,
                    int cancel_fd, struct error *err);
/* Needs little room, leaves alone a path that is on neither side, and goes on after a failure. */
int transaction_roll_back(const struct change_set *set, struct work_tree tree, enum side to,
                          struct error *err);
