/* The pause: a file in the state folder, which every job and release of that folder looks for. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/host/state.h"

#define PAUSE_FILE "paused"

/* True too where that cannot be told. */
bool pause_is_on(const struct state *state);
/* Its facts, {} if they are damaged, or NULL if there is no pause. The caller owns them. */
json_t *pause_read(const struct state *state);
/* An error if there is one. */
int pause_refuse(const struct state *state, const char *what, struct error *err);
