/* The findings that an output gets from what its destination holds. */
#pragma once

#include "supervisor/gate/gate.h"
#include "supervisor/gate/ledger.h"

struct links {
    VECTOR(const struct output *) by_path; /* not owned */
};

struct destination_view {
    const struct gate_order *order;
    struct ledger ledger;
    struct links links;
};

/* The caller has its turn at the destination. `outputs` must not move until the end. */
void view_start(struct destination_view *view, const struct gate_order *order,
                const struct outputs *outputs);
/* For an output or a removal, and what is at its path `now`. A folder that the job was given, and
 * has removed or replaced, is for the caller to judge. */
void judge_overwrite(struct destination_view *view, struct output *output,
                     const struct file_state *now);
/* Holds an output whose parent in the destination is not a folder, but a file or, with `by_link`, a
 * link. */
void judge_blocked(const struct output_rules *rules, struct output *output, bool by_link);
/* Stores the ledger. */
int view_finish(struct destination_view *view, struct error *err);
