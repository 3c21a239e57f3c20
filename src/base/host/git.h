/* Asks the system's git for a setting. `git config` runs nothing that a repository names. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

/* The value that the caller's git would use in the repository at `git_folder`, or outside any if
 * that is NULL. NULL if it is not set, or git did not say. The caller frees. */
char *git_setting(const char *git_folder, const char *name);

/* `is_callers` is false for a setting of the repository's own, which a stranger may have written.
 */
typedef void git_setting_visitor(void *context, const char *name, const char *value,
                                 bool is_callers);
/* The same, or in `file` alone if that is not NULL, for all whose names match a regular expression,
 * the one that counts last. With no git that can say, it returns GIT_IS_MISSING. */
#define GIT_IS_MISSING 1
int git_settings_each(const char *git_folder, const char *file, const char *pattern,
                      git_setting_visitor *visit, void *context, struct error *err);

/* What the settings lead to, under any condition. */
struct git_places {
    struct strings settings; /* files, by absolute paths */
    struct strings hooks;    /* folders; a relative one is in the work tree */
};

/* Fails if they cannot be known. The caller frees them either way. */
int git_list_places(const char *git_folder, const char *repository, struct git_places *places,
                    struct error *err);
void git_places_free(struct git_places *places);
