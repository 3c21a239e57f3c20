/* Runs the compiled rules over a text. Each thread loads them when it first needs them. */
#pragma once

#include <stdbool.h>

#include "base/secrets/rules.h"

/* Gets each match by where it ends, in that order. */
typedef void match_receiver(void *context, const struct secret_rule *rule, size_t end);

/* False only if no rule can match. It loads nothing, so a plain command line costs nothing. */
bool matcher_may_match(const char *text, size_t size);
/* Once it is, running the rules is quicker than asking whether they may match. */
bool matcher_is_loaded(void);
void matcher_run(const char *text, size_t size, match_receiver *receive, void *context);
/* What matcher_run() does on a CPU that Vectorscan does not support. */
void matcher_run_slowly(const char *text, size_t size, match_receiver *receive, void *context);
