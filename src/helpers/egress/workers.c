#include "helpers/egress/workers.h"

#include <errno.h>
#include <semaphore.h>

#include "base/memory.h"
#include "base/thread.h"

#define STACK_SIZE ((size_t)256 << 10)
#define MOST_IDLE 16

struct worker {
    void (*run)(void *);
    void *context;
    sem_t called;
};

static pthread_mutex_t idling = PTHREAD_MUTEX_INITIALIZER;
static struct worker *idle[MOST_IDLE];
static size_t idle_count;

static bool await_call(struct worker *worker)
{
    pthread_mutex_lock(&idling);
    bool stays = idle_count < MOST_IDLE;
    if (stays)
        idle[idle_count++] = worker;
    pthread_mutex_unlock(&idling);
    while (stays && sem_wait(&worker->called) < 0 && errno == EINTR)
        continue;
    return stays;
}

static void *work(void *context)
{
    AUTO_FREE struct worker *worker = context;
    do
        worker->run(worker->context);
    while (await_call(worker));
    return NULL;
}

bool worker_start(void (*run)(void *), void *context)
{
    pthread_mutex_lock(&idling);
    struct worker *worker = idle_count ? idle[--idle_count] : NULL;
    pthread_mutex_unlock(&idling);
    if (worker) {
        worker->run = run;
        worker->context = context;
        return sem_post(&worker->called) == 0;
    }
    worker = xcalloc(1, sizeof(*worker));
    *worker = (struct worker){ run, context };
    if (sem_init(&worker->called, 0, 0) == 0 && thread_start(work, worker, STACK_SIZE))
        return true;
    free(worker);
    return false;
}
