/* Closed records: one JSON file each in the state folder's records/, bounded in age and size. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/host/state.h"
#include "base/job_id.h"

#define RECORD_SCHEMA "cordon.record/1"
#define CHANGES_CAP_VARIABLE "CORDON_KEEP_SIZE"
#define CHANGES_KEPT_DAYS 7

/* The record appears whole or not at all. */
int record_store(const struct state *state, const char *id, const char *text, size_t size,
                 struct error *err);
/* NULL if there is none. The caller owns it. */
json_t *record_read(const struct state *state, const char *id);
bool record_exists(const struct state *state, const char *id);
/* Removes the half-written record of a supervisor that died. */
void record_discard_draft(const struct state *state, const char *id);

/* Removes the oldest records, release ledgers and change sets that are past the bounds.
 * Returns how many. */
size_t store_prune(const struct state *state);
/* The same, unless that would take over a fiftieth of this process's time. */
void store_prune_sparingly(const struct state *state);
/* The same for one of those folders. Returns the bytes that it holds afterwards. */
uint64_t store_prune_folder(const struct state *state, const char *folder);
/* Gives each change set its whole time again. */
void store_renew_changes(const struct state *state);
