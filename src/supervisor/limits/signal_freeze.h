/* Freezing a job's processes with SIGSTOP, where no cgroup can freeze them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"

#define FREEZE_PATIENCE_MS 5000

/* Set the first three, and zero the rest. */
struct signal_freeze {
    int proc_fd;                                        /* the job's /proc */
    void (*send)(void *context, pid_t pid, int signal); /* -1 is every process but init */
    void *context;
    VECTOR(pid_t) stopped;
    bool stopped_all;
};

/* A shell that sees its child stop takes the terminal from it. So parents are stopped first and
 * continued last, and what was stopped already stays so. Only a job that forks too fast for that is
 * stopped all at once. A timer that sends SIGCONT can wake a process again, so no safety may rest
 * on this. Thaw it after a failure too. */
int freeze_by_signal(struct signal_freeze *freeze, struct error *err);
void thaw_by_signal(struct signal_freeze *freeze);
