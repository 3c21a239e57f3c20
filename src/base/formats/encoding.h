/* Text files as editors save them. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

enum encoding {
    ENCODING_UTF8,
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
};

/* Fills `out` with UTF-8 that has LF line ends and no byte order mark, from UTF-8 or UTF-16.
 * Invalid text and NULs are refused, with their place. */
int encoding_normalize(const char *data, size_t size, struct buffer *out, struct error *err);
/* Its two halves, for a file that comes in pieces. The first two bytes decide. */
enum encoding encoding_detect(const char *text, size_t size);
int encoding_convert(const char *data, size_t size, enum encoding encoding, struct buffer *out,
                     struct error *err);
uint32_t utf16_unit(const char *data, enum encoding encoding);
