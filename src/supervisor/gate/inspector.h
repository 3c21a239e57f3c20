/* The supervisor's end of the inspector. Files are queued, so that the next is copied while this
 * one is inspected. Whatever goes wrong with an inspector holds its file, and another one starts.
 */
#pragma once

#include <stdbool.h>

#include "supervisor/gate/output.h"
#include "supervisor/gate/protocol.h"

#define INSPECTOR_QUEUE 16

struct inspection_order {
    struct output *output;
    int kind;   /* of request */
    int fds[2]; /* the file, read-only, and the second one or -1; the queue closes them */
};

struct inspector {
    const struct output_rules *rules;
    struct budget budget;
    int spool_folder_fd, cancel_fd; /* not owned */
    int socket, pidfd;              /* -1 while none runs */
    bool full;                      /* it has the libraries */
    bool budget_sent;
    struct error trouble; /* why it could not be started */
    struct inspection_order queue[INSPECTOR_QUEUE];
    size_t first, count, sent;
};

void inspector_prepare(struct inspector *inspector, const struct output_rules *rules,
                       struct budget budget, int spool_folder_fd, int cancel_fd);
/* Starts one if none runs, without waiting for it. */
void inspector_start(struct inspector *inspector);
/* The queue must have room. */
void inspector_submit(struct inspector *inspector, struct inspection_order order);
/* Waits for the oldest file, and adds its findings to its output. */
void inspector_await(struct inspector *inspector);
/* The queue must be empty. */
void inspector_stop(struct inspector *inspector);

/* How long an inspector may stay silent. */
#define INSPECTOR_SILENCE_MS 10000
/* Whether a reply is one that an honest inspector could give. It ends each detail with a NUL. */
bool inspector_reply_valid(struct inspect_reply *reply, size_t size, const struct budget *before);
