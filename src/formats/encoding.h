/* Text files as editors save them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fills `out` with UTF-8 that has LF line ends and no byte order mark, from UTF-8 or UTF-16.
 * Invalid text and NULs are refused, with their place. */
int encoding_normalize(const char *data, size_t size, struct buffer *out, struct error *err);
