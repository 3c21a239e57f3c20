/* Runs the compiled rules over a text. Each thread loads them when it first needs them. */
#pragma once

#include <stdbool.h>

#include "base/secrets/rules.h"

/* Gets each match by where it ends, in that order. */
typedef void match_receiver(void *context, const struct secret_rule *rule, size_t end);

void matcher_run(const char *text, size_t size, match_receiver *receive, void *context);
/* What matcher_run() does on a CPU that Vectorscan does not support. */
void matcher_run_slowly(const char *text, size_t size, match_receiver *receive, void *context);

/* The rules as a serialized Vectorscan database. A match's id is its rule's index. */
extern const unsigned char secret_database[];
extern const size_t secret_database_size;
