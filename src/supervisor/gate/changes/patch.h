/* The pieces of a patch in git's format. Each appends to `text`. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* `prefix` and `path` as one name, in C's quotes where it needs them. */
void patch_name(struct buffer *text, const char *prefix, const char *path);
/* The hunks of a unified diff, with the bytes as they are. It runs the system's diff. */
int patch_hunks(struct buffer *text, const struct buffer *before, const struct buffer *after,
                struct error *err);
/* The index line and the whole of the new file. NULL stands for a file that is not there. */
void patch_binary(struct buffer *text, const struct buffer *before, const struct buffer *after);
