/* Whether a request's path lies under a granted prefix, however a server may read it. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* `target` starts with a slash, and may have a query. "/v1" covers "/v1/x" but not "/v10". */
bool target_within(const char *target, const char *prefix);
/* The path with its escapes decoded once, and no query. The caller frees. NULL if it holds a NUL.
 */
char *target_decoded(const char *target);
