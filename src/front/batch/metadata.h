/* A line's `metadata`, which its result repeats. It is carried as text: parsed and written again, a
 * number could lose digits, or be refused as too large. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Parses a line or a result as json_loadb() does, but with 0 as the value of its metadata. */
json_t *metadata_load_rest(const char *text, size_t size, size_t flags, json_error_t *failure);
/* Appends the line's metadata, in ASCII, as one more member of an object; or nothing. */
void metadata_copy(const char *line, size_t size, struct buffer *out);
