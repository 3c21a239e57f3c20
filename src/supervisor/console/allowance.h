/* How much more a command may print. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

#include "base/clock.h"

/* 1M a second: more than any screen is redrawn with, and less than a flood. */
#define REFILL_PER_MS 1049

struct allowance {
    uint64_t limit, used;
    bool refills; /* for a command that a person works in, which may redraw for hours */
    uint64_t refilled_ms;
};

/* Counts as many of `size` bytes as are allowed, and returns how many that is. */
static inline size_t allowance_take(struct allowance *allowance, size_t size)
{
    if (allowance->refills) {
        uint64_t now = clock_steady_ms();
        allowance->used -= MIN(allowance->used, (now - allowance->refilled_ms) * REFILL_PER_MS);
        allowance->refilled_ms = now;
    }
    size = (size_t)MIN(size, allowance->limit - allowance->used);
    allowance->used += size;
    return size;
}
