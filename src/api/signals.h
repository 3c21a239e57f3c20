/* The signals that stop a job. A supervisor blocks them and reads them from a descriptor, so that
 * it cleans up before it ends. */
#pragma once

#include <poll.h>
#include <signal.h>

#include "base/error.h"

/* What `cordon kill` sends to a supervisor. */
#define SIGNAL_KILL_JOB SIGUSR1

/* Blocks those signals, and returns the descriptor to read them from. */
int signals_open(struct error *err);
/* Takes a signal that is waiting on `fd`, or gives 0. `fd` may be -1. */
int signals_take(int fd);
/* For when nothing is left to clean up: from now on they end cordon as they would any program.
 * Returns the last that was waiting, or 0. */
int signals_release(void);
