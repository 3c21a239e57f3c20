/* The bytes of a secret, as a variable, a file or a command gives them. */
#pragma once

#include "base/buffer.h"

#define SECRET_MOST_BYTES 16384
/* Enough for the longest value with what is trimmed, and to see that one is longer. */
#define SECRET_READ_BYTES (SECRET_MOST_BYTES + 8)

/* Drops a byte order mark and one line end. */
void secret_value_trim(struct buffer *value);
/* Why it cannot be used, such as "is empty", or NULL. */
const char *secret_value_fault(const struct buffer *value);
void secret_value_wipe(struct buffer *value);
