/* How the owner asks something of a running job's supervisor.
 *
 * The asker listens on a socket beside the job's lease, and the supervisor looks for one whenever
 * it samples the job. So a job that nobody asks pays for no socket, and a request ends with its
 * asker. No job can be granted the state folder, so no job can ask. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "supervisor/record/lease.h"

/* The request is taken. Returns the answer, which the caller owns; or NULL. */
json_t *ask_supervisor(const struct state *state, const char *id, json_t *request,
                       struct error *err);

/* For the supervisor: a waiting request, which the caller owns, and its socket; or NULL. */
json_t *ask_receive(const struct lease *lease, int *asker_fd);
/* Takes `answer`. If that is NULL, the asker gets `err`. */
void ask_answer(int asker_fd, json_t *answer, const struct error *err);
/* At the job's end: removes the socket of an asker that was killed. */
void ask_forget(const struct lease *lease);
