/* A job under an idempotency key. */
#pragma once

#include "supervisor/job/job.h"

/* If the key's first job has ended, this one is left destroyed, with that one's id and record. A
 * key whose first job's end is unknown is an error. */
int once_claim(struct job *job, struct error *err);
/* Keeps the outcome for a new key, or withdraws the key if the job never started. */
void once_settle(struct job *job);
/* For a repeat: the first job's exit status. */
int once_first_status(const struct job *job);
/* As a result has it; NULL with no key. The caller owns it. */
json_t *once_json(const struct job *job);
