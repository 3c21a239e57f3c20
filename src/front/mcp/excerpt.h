/* A job's text, as a model may see it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Whether this is UTF-8 with no control characters but those of white space. */
bool is_plain_text(const char *data, size_t size);
/* The same, but it may have a terminal's codes too, as a log in colour does. */
bool is_text(const char *data, size_t size);
/* Fills `safe` with the text, its credentials masked. Anything but plain text loses its control
 * codes first. Returns whether it is still the same bytes. */
bool make_safe(const char *data, size_t size, struct buffer *safe);
/* The start of the character that the byte at `at` belongs to. */
size_t character_start(const char *text, size_t at);
/* Makes it safe, and then cuts the middle out of what is longer than `most` bytes. The caller
 * frees. */
RETURNS_MEMORY char *excerpt(const char *data, size_t size, size_t most, bool *was_cut);
