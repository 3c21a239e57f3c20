/* How long processes were ready to run and had no CPU, as the scheduler counts it. */
#pragma once

#include <stdint.h>

/* All are 0 if the kernel does not tell. */
struct cpu_waits {
    uint64_t longest_ms;        /* of one thread */
    uint64_t ran_us, waited_us; /* of all together */
};

/* Of the live threads beneath this process. */
struct cpu_waits descendants_cpu_waits(void);
