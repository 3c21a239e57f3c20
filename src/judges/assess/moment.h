/* Dates with times, as RFC 3339 writes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Milliseconds since 1970. `text` may be NULL. A time with no zone is not a moment. */
bool moment_parse(const char *text, int64_t *ms);
