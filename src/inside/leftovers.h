/* A command can end before what it started has written its files, as with `> >(tee log)`. Outside a
 * sandbox those would run on. So while one has a file of the workspace open for writing, they get a
 * moment in which to end or to fall idle. This is for PID 1. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LEFTOVERS_LOOK_MS 2

struct leftovers {
    const char *workspace; /* empty if nobody is waited for */
    uint64_t began_ms;
    unsigned looks, idle_looks;
    bool are_cut; /* the moment is over, and they are still at work */
};

/* Ask again after LEFTOVERS_LOOK_MS while it is true. */
bool leftovers_are_busy(struct leftovers *leftovers);
