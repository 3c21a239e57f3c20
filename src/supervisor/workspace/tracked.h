/* Whether git has a file's very bytes. Hiding such a file keeps nothing from a project's job, which
 * can read the repository, and its next commit would remove the file. */
#pragma once

#include "supervisor/workspace/inputs.h"

struct tracked_files {
    const struct inputs *inputs;
    const char *only; /* the one path that will be asked about; NULL for those that are copied */
    bool is_read;
    struct strings lines; /* a blob's id and its path; sorted */
};

bool tracked_as_it_is(struct tracked_files *tracked, const char *path, const char *data,
                      size_t size);
