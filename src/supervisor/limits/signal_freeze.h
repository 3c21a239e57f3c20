/* Freezing a job's processes with SIGSTOP, where no cgroup can freeze them. */
#pragma once

#include "base/error.h"

#define FREEZE_PATIENCE_MS 5000

/* Has `stop_all` send SIGSTOP until the job's /proc shows no task but init that can run. A timer
 * that sends SIGCONT can wake one again, so no safety may rest on this. */
int freeze_by_signal(int proc_fd, void (*stop_all)(void *context), void *context,
                     struct error *err);
