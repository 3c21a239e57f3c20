/* A worker supervises one job after another, each in a fresh sandbox. It is a fork of the batch,
 * and takes lines from it on a stream socket. */
#pragma once

#include "front/batch/batch.h"

/* The line's text follows. */
struct worker_request {
    uint64_t number, size;
};

/* The result follows; or, where the answer's number is 0, why the batch cannot go on. */
struct worker_reply {
    struct answered_line answer;
    uint64_t size;
    int signal; /* if that is why */
    bool early; /* only says that the command has exited: the real reply is to come */
};

/* Returns when the batch has shut its side. Shutting it and then sending SIGNAL_KILL_JOB ends the
 * running job with no result. */
void worker_serve(const struct batch *batch, int socket, bool replies_early);
