/* What this machine can enforce, learnt by running an empty job: so it cannot disagree with `run`.
 */
#pragma once

#include <stdbool.h>

#include "base/host/state.h"
#include "base/verdict.h"

struct checkup_item {
    const char *id;
    bool required; /* no job runs without it */
    enum verdict verdict;
    char *observed; /* with the fix, where there is one */
    bool is_choice; /* only the jobs that ask for it need it, so no other is weaker without it */
};

struct checkup {
    struct checkup_item *items;
    size_t count, capacity;
};

void checkup_run(struct checkup *checkup);
/* `survey` says what a feature would run on, or fails with what is missing. */
void checkup_add_choice(struct checkup *checkup, const char *id, char *(*survey)(struct error *));
/* Runs a small job under the default profile, in a pause too. */
struct observation checkup_canary(const struct state *state);
void checkup_free(struct checkup *checkup);
