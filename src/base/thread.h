/* Threads that nobody waits for, and their locks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

static inline bool thread_start(void *(*run)(void *), void *context, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&thread, &attributes, run, context) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static inline void release_lock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex to the end of the block. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOLD(mutex)                                                                                \
    __attribute__((cleanup(release_lock), unused)) pthread_mutex_t *held_mutex =                   \
        (pthread_mutex_lock(mutex), mutex)
/* NOLINTEND(bugprone-macro-parentheses) */
