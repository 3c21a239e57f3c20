/* The pause: a file in the state folder, which every job and release of that folder looks for. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/host/state.h"

#define PAUSE_FILE "paused"
/* Each pause adds a folder there. */
#define INCIDENTS_FOLDER "incidents"

/* Also true if the pause file cannot be checked. */
bool pause_is_on(const struct state *state);
/* The pause file's contents, {} if it is damaged, or NULL if there is no pause. The caller owns the
 * result. */
json_t *pause_read(const struct state *state);
/* Fails with ERROR_PAUSED during a pause. `what` names the refused action in the message. */
int pause_refuse(const struct state *state, const char *what, struct error *err);
