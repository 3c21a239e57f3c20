/* The one rule, and the one notice, for credential files in a job's inputs and mounts. */
#pragma once

#include "supervisor/plan/included.h"
#include "supervisor/workspace/inputs.h"

/* Those that the job does not get: each by its path under /workspace if it is an input's, and by
 * its absolute path in the job if it is a mount's. */
struct withheld_files {
    struct strings paths;
    char first_kind[64];
};

/* What kind of credential file is at `path` in the grant, or NULL. `head` is the file's start. */
const char *credential_file_kind(const struct path_grant *grant, const char *path, const char *head,
                                 size_t size);
/* Whether the name is of a format that no tool writes a key file in. */
bool credential_file_has_plain_ending(const char *name);
/* Whether the path is of a package that is installed in a project. Its keys are those of its own
 * tests, and hiding them would keep the job from replacing the package. An environment file could
 * still have come from the user's own code. */
bool is_packages_own(const struct plan *plan, const char *path);
void withheld_files_add(struct withheld_files *files, const char *in_job, const char *kind);
/* Tells the user, and moves them to `left_out`. */
void withheld_files_tell(struct withheld_files *files, struct inputs *inputs);
