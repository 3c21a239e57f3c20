/* A job's secrets: fetching their values, and seeing that they are revoked. */
#pragma once

#include "base/host/state.h"
#include "base/verdict.h"
#include "supervisor/network/provisions.h"
#include "supervisor/network/rules.h"
#include "supervisor/plan/plan.h"

struct credentials;

/* Gives each secret's value to `rules`, and its placeholder to `provisions`. The job's lease exists
 * already. `*credentials` is set after a failure too. */
int credentials_obtain(const struct plan *plan, const struct strings *variables,
                       const struct state *state, const char *id, int cancel_fd,
                       struct credentials **credentials, struct rules *rules,
                       struct provisions *provisions, struct error *err);
/* Once the broker is gone: revokes what was minted. NULL stands for no secrets, here and below. */
struct observation credentials_end(struct credentials *credentials);
/* The record's `secrets`: {"name", "host", "port", "source", "status"} for each. */
json_t *credentials_json(const struct credentials *credentials);
void credentials_free(struct credentials *credentials);

/* credentials_end() for a job whose supervisor died. It updates `secrets`, that job's array. */
struct observation credentials_reap(const struct state *state, const char *id, json_t *secrets);
