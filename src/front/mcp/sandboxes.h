/* The sandboxes that this server has started, which are the only ones that its client can reach.
 * Each has a lifeline socket. Shutting that socket ends the sandbox, and the socket hangs up once
 * the sandbox has ended. */
#pragma once

#include <poll.h>

#include "base/error.h"
#include "base/host/state.h"
#include "base/job_id.h"

#define MOST_SANDBOXES 16

struct owned_sandbox {
    struct job_id id;
    int lifeline_fd; /* -1 once it has ended; it is then kept a while, to say so */
};

struct sandboxes {
    struct owned_sandbox *items;
    size_t count, capacity;
    struct error unproved; /* of one that is no longer among them; or empty */
};

/* Returns the other end of the lifeline, for the caller to close. */
int sandboxes_add(struct sandboxes *sandboxes, const struct state *state, struct job_id *id,
                  struct error *err);
/* Forgets a sandbox that was never asked to start. It has no record, and needs no cleanup proof. */
void sandboxes_note_unstarted(struct sandboxes *sandboxes, const char *id);
const struct owned_sandbox *sandboxes_find(const struct sandboxes *sandboxes, const char *id);
/* Notes which have ended, and fills a wait for each of the others, if `waits` is not NULL. Returns
 * how many those are. */
size_t sandboxes_alive(struct sandboxes *sandboxes, struct pollfd waits[MOST_SANDBOXES]);
/* Marks a sandbox as ended once it has returned its record, since its supervisor may take a moment
 * longer to exit. */
void sandboxes_note_end(struct sandboxes *sandboxes, const char *id);
/* Shuts the sandbox's lifeline, which ends it. `sandbox` may be NULL. */
void sandbox_cut(const struct owned_sandbox *sandbox);
/* Fails unless every sandbox's record proves that it is gone. Call it once all have ended. */
int sandboxes_prove_gone(const struct sandboxes *sandboxes, const struct state *state,
                         struct error *err);
void sandboxes_free(struct sandboxes *sandboxes);
