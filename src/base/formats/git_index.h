/* What a git index stages, apart from the times and inode numbers that it caches. `git status`
 * rewrites that cache, and must not count as an edit that blocks an apply or an undo. */
#pragma once

#include "base/cursor.h"
#include "base/formats/digest.h"

#define GIT_LARGEST_INDEX ((size_t)128 << 20)

bool git_index_path(const char *path);
/* False if the bytes are no index of version 2, 3 or 4. No side effects. */
bool git_index_digest(const void *data, size_t size, struct digest *digest);

typedef void git_entry_visitor(void *context, const char *path, struct cursor id);
/* Calls `visit` for each entry, if the bytes are such an index. */
void git_index_list(const void *data, size_t size, git_entry_visitor *visit, void *context);
