/* Which files of an input a job is not given, whatever is in them. */
#pragma once

#include "base/tree.h"
#include "supervisor/workspace/inputs.h"

struct selection {
    const struct plan *plan;
    VECTOR(struct stat) own; /* cordon's own files and folders, which are no input */
    struct strings tracked;  /* sorted; for a project that is a part of its work tree */
};

struct selection selection_for(const struct inputs *inputs);
/* The entry is of the input with that number, and `path` is its place in the workspace. */
bool selection_leaves_out(const struct selection *selection, unsigned input,
                          const struct tree_entry *entry, const char *path);
void selection_free(struct selection *selection);
