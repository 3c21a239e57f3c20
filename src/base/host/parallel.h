/* Shares many small pieces of work among a few CPUs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#define PARALLEL_MOST_THREADS 3

struct parallel {
    size_t count, share;
    void (*work)(void *context, size_t number);
    void *context;
    /* The rest starts as zero. */
    atomic_size_t next;
    pthread_t threads[PARALLEL_MOST_THREADS];
    size_t started;
};

/* Calls `work` once for each number below `count`, and returns when all are done. A thread takes
 * `share` numbers at a time, and none is started for less than a few shares. */
void in_parallel(size_t count, size_t share, void (*work)(void *context, size_t number),
                 void *context);
/* The same in two steps, for a caller that has other work in between. It does what is left in the
 * second, which is everything if no thread could be started. */
void parallel_start(struct parallel *pieces, size_t threads);
void parallel_finish(struct parallel *pieces);
