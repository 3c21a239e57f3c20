/* Confinement for a helper that reads a job's bytes. The helper calls this before anything else. */
#pragma once

#include <stdint.h>

#include "base/confine/filter.h"

/* It dies with the supervisor, has no privileges, and may use all the descriptors that it is
 * allowed. With a filter, it also reaches no file and may allocate only `memory`. */
int helper_confine(const struct filter *filter, uint64_t memory, struct error *err);
