/* Paths as text, and the one way to open a path that somebody else controls. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"

/* Opens `path` under `dir_fd`, close-on-exec. A symlink on the way is ELOOP, and a way out EXDEV.
 */
int open_beneath(int dir_fd, const char *path, int flags, mode_t mode);
/* Opens `path` as if `root_fd` were "/": symlinks are followed, and none can lead out. */
int open_in_root(int root_fd, const char *path, int flags);
/* Opens a path that realpath() gave, failing if a symlink has been put into it since. */
int open_canonical(const char *path, int flags);
/* Opens the folder `path` under `dir_fd` as O_PATH, making what is missing. Follows no symlink. */
int make_folders_beneath(int dir_fd, const char *path, mode_t mode);
/* mkdir -p, for a path that the caller chose. */
int make_folders(const char *path, mode_t mode);

/* Whether `path` is `folder` or lies in it, by text. Both are normal. */
bool path_within(const char *path, const char *folder);
/* The rest of `path` after `folder`, without a leading slash; NULL if it is not within. */
const char *path_below(const char *path, const char *folder);
const char *path_name(const char *path);
/* "" for a relative path of one part. */
RETURNS_MEMORY char *path_parent(const char *path);
RETURNS_MEMORY char *path_join(const char *folder, const char *name);
/* Drops "." and spare slashes, and resolves ".." by text. NULL if ".." leads above the start.
 * "." becomes "". The caller frees. */
char *path_normal(const char *path);

/* Matches a relative path as .gitignore does: `*`, `?` and `[]` stay within one part, `**` crosses
 * parts, a pattern with no slash but a last one matches at any depth, and matching a folder
 * matches all that is in it. Beyond that, \xNN is the byte of that value. */
bool glob_matches(const char *pattern, const char *path);
bool any_glob_matches(const struct strings *patterns, const char *path);
/* The glob that matches this relative path and no other. It is printable, whatever the path. */
RETURNS_MEMORY char *glob_for_path(const char *path);
