/* What the commands for change sets share: reading an id, and finding the sets that it means. */
#pragma once

#include "front/common/cli.h"
#include "supervisor/gate/changes/store.h"

/* The latest sets of one job. An id is empty if it has none of that kind. */
struct chosen_sets {
    struct job_id job, waiting, applied;
    bool by_id, is_live;
};

/* Mends what a killed command has left, and removes the sets that have expired. */
void mend_state(const struct state *state);
/* Whether `given` is that id, or its start or end. */
bool id_fits(const char *id, const char *given);
/* `given` is an id, or its start or end. NULL means the latest set of the current folder; with
 * `skip_undone`, the latest that was not undone. */
int choose_sets(const struct state *state, const char *given, bool skip_undone,
                struct chosen_sets *chosen, struct error *err);
/* Reads the line of a command that takes [ID], opens the state, and chooses. If it returns false,
 * exit with `*status`. */
bool read_and_choose(const struct command_line *line, char **argv, bool skip_undone,
                     struct state *state, struct chosen_sets *chosen, int *status);
/* One item of `cordon changes --json`. The caller owns it. */
json_t *change_set_json(const struct change_set *set);
/* "2 created, 1 changed and 0 deleted", for such an item. The caller frees. */
RETURNS_MEMORY char *change_counts_text(const json_t *item);
