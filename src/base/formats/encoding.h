/* Text files as editors save them: UTF-8, or UTF-16 that a byte order mark declares. Nothing is
 * guessed. This does not use iconv(), which loads code from the caller's GCONV_PATH: that code
 * would run under cordon's AppArmor profile, and so get user namespaces. */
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
/* The same in two steps, for a file that comes in pieces. The first needs only two bytes. */
enum encoding encoding_declared(const char *text, size_t size);
int encoding_convert(const char *data, size_t size, enum encoding encoding, struct buffer *out,
                     struct error *err);
uint32_t utf16_unit(const char *data, enum encoding encoding);
