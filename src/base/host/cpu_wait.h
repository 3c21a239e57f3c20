/* How long processes were ready to run and had no CPU, as the scheduler counts it. */
#pragma once

#include <stdint.h>

/* The longest wait of any live thread beneath this process. 0 if the kernel does not tell. */
uint64_t descendants_cpu_wait_ms(void);
