/* Telling one process from a later one with its PID. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* The boot, PID namespace, PID and start time of a process. The caller owns it. */
json_t *process_mark(pid_t pid);

enum process_state {
    PROCESS_OUT_OF_SIGHT, /* in another PID namespace, or on another machine */
    PROCESS_GONE,
    PROCESS_GONE_WITH_BOOT,
    PROCESS_ALIVE,
};

/* If it is alive, `*pidfd` is the caller's to close. */
enum process_state process_find(const json_t *mark, int *pidfd);
