/* The changes of sessions that are running, for the commands that show and apply change sets. */
#pragma once

#include "api/sandbox.h"
#include "front/manage/change_sets.h"

/* As choose_sets(), but running sessions count too. For one of those, `chosen` has only its job and
 * `is_live`; unless a set of that session was undone and waits, which then comes first. */
int choose_changes(const struct state *state, const char *given, struct chosen_sets *chosen,
                   struct error *err);
/* What it has changed and not yet applied. `reviews` must outlive the set. Free both after a
 * failure too. */
int open_live_set(const struct state *state, const char *id, struct state *reviews,
                  struct change_set *set, struct error *err);
/* Appends an item of `cordon changes --json` for each session that has a folder. */
int list_live_sets(const struct state *state, json_t *items, struct error *err);
