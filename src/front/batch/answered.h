/* Which lines have a result. It is a nameless file, so that memory does not grow with a batch. */
#pragma once

#include "base/host/state.h"
#include "front/batch/result.h"

/* The caller closes it. */
int answered_open(const struct state *state, struct error *err);
/* Notes that the line has a result. Returns 1 if that is new, and 0 if it was already noted. */
int answered_note(int table, const struct answered_line *answer, struct error *err);
/* Returns 1 if the line has a result, and 0 if not. It fails if the line's text has changed since
 * it got that result. */
int answered_has(int table, const struct batch_line *line, struct error *err);
