/* --include-credential: which files a plan's globs name, and the glob that names just one.
 * `in_job` is a path under /workspace for an input's file, and an absolute one for a mount's. */
#pragma once

#include "supervisor/plan/plan.h"

/* `in_grant` is the file's path within its input or mount. */
bool credential_file_included(const struct plan *plan, const char *in_job, const char *in_grant);
/* The flag's value for this file alone, quoted for a shell. The caller frees it. */
char *credential_file_glob(const char *in_job);
