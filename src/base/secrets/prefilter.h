/* A quick look that spares most texts the rules, and most jobs the start of cordon-scan. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False only if no rule can match. */
bool prefilter_may_match(const char *text, size_t size);
