/* A quick look that spares most texts the rules, and most jobs the start of cordon-scan. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Where the matcher is at hand, it is the quicker of the two for a longer text. */
#define LONGEST_PREFILTERED 512

/* False only if the rules can find no credential. */
bool prefilter_may_match(const char *text, size_t size);
