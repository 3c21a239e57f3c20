/* Takes back an applied change set. It then waits, so that nothing of the job's is lost either. */
#pragma once

#include "base/event.h"
#include "supervisor/gate/changes/change_set.h"

struct undo_order {
    const struct state *state;
    const char *id;
    bool force; /* what was edited since is replaced too, and waits in the job's place */
    int cancel_fd;
    const struct notifier *notifier;
};

/* `set` is the one that was undone, with its new id; free it after a failure too. If paths were
 * edited since, they are added to `edited`, nothing is changed, and the result is 0. */
int change_set_undo(const struct undo_order *order, struct change_set *set, struct strings *edited,
                    struct error *err);
