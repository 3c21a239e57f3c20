/* Showing an input through an overlay, in the place of copying it. */
#pragma once

#include "base/secrets/secrets.h"
#include "supervisor/workspace/inputs.h"

struct layer_choice {
    uid_t uid; /* of the files that the job sees as its own */
    gid_t gid;
    char head[SECRET_LARGEST_KEY_FILE];
};

/* Whether the entry can stay beneath the overlay. */
bool layer_can_show(struct layer_choice *choice, const struct tree_entry *entry);
/* For a sorted manifest: hides the usual names of credential files that do not exist yet, and has
 * the folders copied that lead to what is copied or hidden. */
void layer_prepare(struct inputs *inputs);
