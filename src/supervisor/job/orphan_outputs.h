/* What a job whose supervisor died is known to have released and kept. */
#pragma once

#include <jansson.h>

#include "base/host/state.h"

/* Fills in the record from the job's change sets, and from `end`, its lease's note, if not NULL. */
void orphan_add_outputs(const struct state *state, const char *id, const json_t *end,
                        json_t *record);
