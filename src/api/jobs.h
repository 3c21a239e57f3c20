/* Other processes' jobs: listing them, ending them, and cleaning up after a dead supervisor. */
#pragma once

#include <jansson.h>

#include "base/event.h"
#include "base/host/state.h"
#include "base/job_id.h"

/* For each lease, {"id", "status", "pid", "started", "profile", "command"}. The caller owns the
 * array. NULL on error. */
json_t *jobs_list(const struct state *state, struct error *err);

/* Has the job's supervisor end it, and waits for its record. */
int job_kill(const struct state *state, const char *id, struct error *err);

/* Has the job's supervisor grant it HOST[:PORT]. `why` may be NULL. Returns {"host",
 * "already_granted"}, which the caller owns; or NULL. */
json_t *job_allow(const struct state *state, const char *id, const char *host, const char *by,
                  const char *why, struct error *err);
/* The job's record; or while it runs, the record's id, grants and connections so far. The caller
 * owns it. NULL on error. */
json_t *job_attempts(const struct state *state, const char *id, struct error *err);

/* The same, but only of a session that has this owner; and unless `may_run`, only once it has
 * ended. The id is valid. */
json_t *job_record_for(const struct state *state, const char *id, const char *owner, bool may_run,
                       struct error *err);

/* For a job that has been told to end: fails unless its record proves that it is gone. */
int job_prove_gone(const struct state *state, const char *id, struct error *err);

/* Destroys what is left of every orphaned job and closes its record. Appends {"id", "cleanup"} for
 * each to `reaped`. */
int reap_orphans(const struct state *state, json_t *reaped, struct error *err);
/* Removes the files that jobs have left in the state folder although their leases are gone. */
void reap_strays(const struct state *state);
/* What reap_orphans() does, for one job, if it is orphaned. */
int reap_one(const struct state *state, const char *id, json_t *reaped, struct error *err);
/* Reaps orphans before a new job starts. It returns no error, so that it never fails that job. */
void reap_in_passing(const struct state *state, const struct notifier *notifier);
/* The process that keeps a job's work in memory if its supervisor dies. It has the descriptors that
 * the supervisor gave it. */
int work_holder_run(const char *id, const char *state_path);
/* Removes the prepared sandboxes whose supervisor died. One that is not proved gone becomes an
 * orphan like any other. */
void reap_prepared(const struct state *state);
/* In a pause: tells the supervisor of each to discard it, and does not wait. No job could take one
 * anyway. */
void prepared_dismiss_all(const struct state *state);
