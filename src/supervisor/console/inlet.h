/* Carries the caller's stdin to the job without ever waiting, and leaves for the next reader what
 * the job did not want: `while read x; do cordon run ...; done` must see every line. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct inlet {
    int source; /* not owned */
    int sink;   /* -1 once it has ended */
    enum {
        INLET_OTHER,
        INLET_FILE,
        INLET_PIPE,
        INLET_SOCKET,
        INLET_TERMINAL
    } kind;
    int own_fd;    /* the terminal, opened again so that it does not block; or -1 */
    int unread_fd; /* the job's end of its pipe, to see what it left there; or -1 */
    /* A pipe cannot be given bytes back, so its first ones are only shown to the job. They are
     * taken, and the rest flows, once the job has read them all. */
    bool showing;
    size_t shown;
    uint64_t taken;
    /* Where something reads ahead for the job: how much the job itself has read. Else NULL. */
    const uint64_t *read_by_job;
    struct buffer pending;
    /* With `may_detach`, Ctrl-\ and then d sets `detached`. So does the loss of the terminal. */
    bool may_detach, after_prefix, detached;
};

#define NO_INLET ((struct inlet){ .source = -1, .sink = -1, .own_fd = -1, .unread_fd = -1 })

/* `sink` is already set. Takes `job_end`, which may be -1. A source of -1 is an empty stdin. */
void inlet_connect(struct inlet *inlet, int source, int job_end);
struct pollfd inlet_wait(const struct inlet *inlet);
void inlet_move(struct inlet *inlet);
/* Call it once the job has ended. It leaves the source just after what the job read, where that is
 * possible. */
void inlet_settle(struct inlet *inlet);
void inlet_close(struct inlet *inlet);
