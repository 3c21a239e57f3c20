#include "supervisor/job/deadline.h"

#include <sys/param.h>

#include "api/signals.h"
#include "base/clock.h"

#define GRACE_MS 2000

struct deadline deadline_start(uint64_t timeout_ms)
{
    uint64_t now = clock_steady_ms();
    return (struct deadline){ .began_ms = now, .timeout_at = now + timeout_ms };
}

bool deadline_forwards(struct deadline *deadline, int signal)
{
    if (deadline->signal || signal == SIGKILL || signal == SIGNAL_KILL_JOB)
        return false;
    deadline->signal = signal;
    deadline->grace_ends_at = clock_steady_ms() + GRACE_MS;
    return true;
}

uint64_t deadline_next(const struct deadline *deadline)
{
    return deadline->signal ? MIN(deadline->timeout_at, deadline->grace_ends_at)
                            : deadline->timeout_at;
}

enum deadline_state deadline_check(const struct deadline *deadline, uint64_t now)
{
    if (now >= deadline->timeout_at)
        return DEADLINE_TIMED_OUT;
    return now >= deadline_next(deadline) ? DEADLINE_GRACE_OVER : DEADLINE_AHEAD;
}

void deadline_postpone(struct deadline *deadline, uint64_t ms)
{
    deadline->timeout_at += ms;
    deadline->grace_ends_at += ms;
}
