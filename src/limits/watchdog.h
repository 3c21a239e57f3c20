/* Measuring a job through its own /proc, where no cgroup does it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct watchdog_sample {
    uint64_t cpu_ms; /* of live processes, and of the children that they waited for */
    uint64_t memory; /* anonymous, shared, swapped and memfd; not files in the writable layer */
    uint64_t tasks;  /* processes and threads, without init */
};

/* Pages that processes share are counted once only when the quick sum passes `careful_above`. */
int watchdog_sample(int proc_fd, uint64_t careful_above, struct watchdog_sample *sample,
                    struct error *err);
