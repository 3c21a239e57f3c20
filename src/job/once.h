/* A job under an idempotency key. */
#pragma once

#include "job/job.h"
#include "record/keys.h"

/* For a new key, it gives the order the id that the key names. An unknown one is an error. */
int once_claim(const char *text, struct job_order *order, struct key *key, struct error *err);
/* Keeps the outcome for a new key, or withdraws the key if the job never started. */
void once_settle(const struct job *job, struct key *key);
