/* Showing an input through an overlay, in the place of copying it. */
#pragma once

#include "supervisor/workspace/inputs.h"

struct layer_choice {
    uid_t uid; /* of the files that the job sees as its own */
    gid_t gid;
};

/* Whether the entry can stay beneath the overlay, as far as its name and owner tell. */
bool layer_can_show(const struct layer_choice *choice, const struct tree_entry *entry);
/* For a sorted manifest: has what may be a key copied, hides the usual names of credential files
 * that do not exist yet, and has the folders copied that lead to what is copied or hidden. */
void layer_prepare(struct inputs *inputs);
