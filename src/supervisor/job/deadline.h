/* When a running command must be stopped: at its timeout, or a moment after its caller's signal.
 * The only command of a sandbox has one of these, and so has each command of a session. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct deadline {
    uint64_t began_ms, timeout_at, grace_ends_at;
    int signal; /* that the command was sent, or 0 */
};

struct deadline deadline_start(uint64_t timeout_ms);
/* True for the caller's first signal, which should be forwarded to the command, and starts the
 * grace period. False for a second signal or a kill, after which the command must be stopped at
 * once. */
bool deadline_forwards(struct deadline *deadline, int signal);
/* The next time at which deadline_check() can change its answer. */
uint64_t deadline_next(const struct deadline *deadline);

enum deadline_state {
    DEADLINE_AHEAD,
    DEADLINE_TIMED_OUT,
    DEADLINE_GRACE_OVER,
};

enum deadline_state deadline_check(const struct deadline *deadline, uint64_t now);
/* For time that the command spent frozen. */
void deadline_postpone(struct deadline *deadline, uint64_t ms);
