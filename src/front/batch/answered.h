/* Which lines have a result. It is a nameless file, so that memory does not grow with a batch. */
#pragma once

#include "base/host/state.h"
#include "front/batch/result.h"

/* The caller closes it. */
int answered_open(const struct state *state, struct error *err);
/* Returns 1 if the line is new to it, and 0 if not. */
int answered_note(int table, const struct answered_line *answer, struct error *err);
/* Returns 1 if the line has a result, and 0 if not. It is an error if that is for another text. */
int answered_has(int table, const struct batch_line *line, struct error *err);
