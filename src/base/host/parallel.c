#include "base/host/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#define MOST_THREADS 3
#define LEAST_SHARES_EACH 4

struct pieces {
    size_t count, share;
    void (*work)(void *context, size_t number);
    void *context;
    atomic_size_t next;
};

static void *take_pieces(void *context)
{
    struct pieces *pieces = context;
    for (size_t first; (first = atomic_fetch_add(&pieces->next, pieces->share)) < pieces->count;)
        for (size_t number = first; number < MIN(first + pieces->share, pieces->count); number++)
            pieces->work(pieces->context, number);
    return NULL;
}

void in_parallel(size_t count, size_t share, void (*work)(void *context, size_t number),
                 void *context)
{
    struct pieces pieces = { count, share, work, context };
    pthread_t threads[MOST_THREADS];
    size_t wanted = MIN(count / (LEAST_SHARES_EACH * share), MOST_THREADS), started = 0;
    wanted = wanted ? MIN(wanted, (size_t)get_nprocs() - 1) : 0;
    while (started < wanted && pthread_create(&threads[started], NULL, take_pieces, &pieces) == 0)
        started++;
    take_pieces(&pieces);
    while (started)
        pthread_join(threads[--started], NULL);
}
