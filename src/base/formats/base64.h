/* Base64, in the standard alphabet. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The caller frees. */
RETURNS_MEMORY char *base64_text(const void *data, size_t size);
/* Appends the decoded bytes. White space is skipped, and padding may be missing. */
bool base64_read(const char *text, size_t size, struct buffer *out);
/* The same, but padding is needed, since text without it may have been cut short. */
bool base64_read_whole(const char *text, size_t size, struct buffer *out);
