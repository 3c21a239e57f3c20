/* Measuring a job through its own /proc, where no cgroup does it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"

struct watchdog_view {
    int proc_fd;
    int segments_fd; /* the job's /proc/sysvipc/shm */
    uint64_t files;  /* bytes in the writable layer */
};

struct watchdog_process {
    pid_t pid; /* in the job */
    uint64_t memory;
};

struct watchdog_sample {
    uint64_t cpu_ms; /* of live processes, and of the children that they waited for */
    uint64_t memory;
    uint64_t tasks;                            /* processes and threads, without init */
    VECTOR(struct watchdog_process) processes; /* by number; the caller frees `items` */
};

/* Pages that processes share are counted once only when the quick sum passes `careful_above`. */
int watchdog_sample(const struct watchdog_view *view, uint64_t careful_above,
                    struct watchdog_sample *sample, struct error *err);
/* Kills the sample's largest processes, but never init or the job's first, until `excess` bytes are
 * freed. Returns how many it killed. */
uint64_t watchdog_kill_largest(int proc_fd, struct watchdog_sample *sample, uint64_t excess);
