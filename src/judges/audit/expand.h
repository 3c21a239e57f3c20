/* Variables in a configuration. None is looked up, so a file gets the same findings anywhere. */
#pragma once

#include "judges/audit/container.h"

/* Rewrites the fact's text as its dialect would where no variable is set. */
struct fact fact_expand(const struct source *source, enum dialect dialect, struct fact fact);
