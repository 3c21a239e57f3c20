/* What a git index stages, apart from the times and inode numbers that it caches. `git status`
 * rewrites that cache, and must not count as an edit that blocks an apply or an undo. */
#pragma once

#include "base/formats/digest.h"

#define GIT_LARGEST_INDEX ((size_t)128 << 20)

bool git_index_path(const char *path);
/* False if the bytes are no index of version 2, 3 or 4. No side effects. */
bool git_index_digest(const void *data, size_t size, struct digest *digest);
/* Calls `visit` with the path of each entry, if the bytes are such an index. */
void git_index_list(const void *data, size_t size, void (*visit)(void *context, const char *path),
                    void *context);
