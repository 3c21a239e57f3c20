#include "base/host/parallel.h"

#include <sys/param.h>
#include <sys/sysinfo.h>

#define LEAST_SHARES_EACH 4

static void *take_pieces(void *context)
{
    struct parallel *pieces = context;
    for (size_t first; (first = atomic_fetch_add(&pieces->next, pieces->share)) < pieces->count;)
        for (size_t number = first; number < MIN(first + pieces->share, pieces->count); number++)
            pieces->work(pieces->context, number);
    return NULL;
}

void parallel_start(struct parallel *pieces, size_t threads)
{
    while (pieces->started < MIN(threads, PARALLEL_MOST_THREADS) &&
           pthread_create(&pieces->threads[pieces->started], NULL, take_pieces, pieces) == 0)
        pieces->started++;
}

void parallel_finish(struct parallel *pieces)
{
    take_pieces(pieces);
    while (pieces->started)
        pthread_join(pieces->threads[--pieces->started], NULL);
}

void in_parallel(size_t count, size_t share, void (*work)(void *context, size_t number),
                 void *context)
{
    struct parallel pieces = { count, share, work, context };
    size_t wanted = count / (LEAST_SHARES_EACH * share);
    parallel_start(&pieces, wanted ? MIN(wanted, (size_t)get_nprocs() - 1) : 0);
    parallel_finish(&pieces);
}
