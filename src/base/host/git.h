/* Asks the system's git for a setting. `git config` runs nothing that a repository names. */
#pragma once

/* The value that the caller's git would use in the repository at `git_folder`, or outside any if
 * that is NULL. NULL if it is not set, or there is no git; errno is then ETIMEDOUT if git did not
 * answer. The caller frees. */
char *git_setting(const char *git_folder, const char *name);
