/* Shares many small pieces of work among a few CPUs. */
#pragma once

#include <stddef.h>

/* Calls `work` once for each number below `count`, and returns when all are done. A thread takes
 * `share` numbers at a time, and none is started for less than a few shares. */
void in_parallel(size_t count, size_t share, void (*work)(void *context, size_t number),
                 void *context);
