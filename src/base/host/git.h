/* Asks the system's git for a setting. `git config` runs nothing that a repository names. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* The value that the caller's git would use in the repository at `git_folder`, or outside any if
 * that is NULL. NULL if it is not set, or there is no git; errno is then ETIMEDOUT if git did not
 * answer. The caller frees. */
char *git_setting(const char *git_folder, const char *name);

/* `is_callers` is false for a setting of the repository's own, which a stranger may have written.
 */
typedef void git_setting_visitor(void *context, const char *name, const char *value,
                                 bool is_callers);
/* The same, or in `file` alone if that is not NULL, for all whose names match a regular expression,
 * the one that counts last. It fails only if git did not answer. */
int git_settings_each(const char *git_folder, const char *file, const char *pattern,
                      git_setting_visitor *visit, void *context);

/* The files that the settings include, by absolute paths and under any condition. It fails if git
 * did not answer, or there are too many. */
int git_list_included(const char *git_folder, const char *repository, struct strings *files);
