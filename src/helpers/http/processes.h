/* A command that a client started. It outlives the request, so each has a thread, which sends its
 * output to the streams that listen at that moment. */
#pragma once

#include "helpers/http/calls.h"

struct process {
    struct hosted *box;
    struct call call; /* its `input_fd` is moved to the next field */
    pthread_mutex_t input_lock;
    int input_fd;
    bool has_terminal;
    int pid;
    char *tag;           /* or NULL */
    struct buffer shown; /* as a list has it, in JSON */
    /* The server's lock guards these. */
    unsigned references;
    bool has_ended;
    VECTOR(int) joining; /* pipes to new streams */
    /* Only its thread uses this. */
    VECTOR(int) listeners;
};

#define AUTO_PROCESS __attribute__((cleanup(process_release)))

/* The one that the message's "process" selects; or NULL, with the exchange refused. */
struct process *process_select(struct exchange *exchange, const json_t *message);
void process_release(struct process **process);
