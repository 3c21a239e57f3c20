/* A sandbox that is built before its job is known. It has no slot, no clock and no record, and its
 * lease lies apart, until a job claims it. */
#pragma once

#include "supervisor/job/job.h"

/* False for a plan with something that lasts only so long, or that one job has at a time. */
bool prepared_is_possible(const struct plan *plan);
/* Sums up what such a sandbox would show of this machine: its inputs, its mounts, its system, and
 * the pauses so far. False if there is too much to look at again for each job. */
bool prepared_fingerprint(const struct sandbox_options *options, struct digest *fingerprint);
/* Whether a sandbox that was built with `built` is the one that `wanted` would build. */
bool prepared_fits(const struct sandbox_options *built, const struct sandbox_options *wanted);

/* Makes it a job that starts now. A sandbox for one command takes the options in the place of its
 * own; a session passes NULL. After a failure it can only be destroyed, and leaves no record. */
int job_claim(struct job *job, const struct sandbox_options *options, struct error *err);
/* For one whose supervisor has not said that it is gone, and may have died. */
int prepared_prove_gone(const struct state *state, const char *id, struct error *err);
