/* Workers that have each prepared a sandbox, and wait for a request that fits it. */
#pragma once

#include "api/sandbox.h"
#include "front/common/worker.h"

/* Building the next sandbox would slow the job that has just taken one. Most are over by then. */
#define REFILL_AFTER_MS 10

#define PREPARE_FLAG(value)                                                                        \
    {                                                                                              \
        "--prepare", "N", "Keep this many sandboxes built and waiting (2).", value                 \
    }

struct spare {
    struct worker worker;
    struct job_id id; /* for its sandbox */
    json_t *kind;     /* what it is prepared for, in the front end's own terms */
};

struct spare_request {
    uint32_t number;
    struct message_fds fds;
};

/* In the worker. It ends with 1 if a sandbox that no job took is not proved gone. */
typedef int spare_work(void *context, const struct spare *spare);

struct spares {
    uint64_t most;
    spare_work *work;
    void *context;
    VECTOR(struct spare) waiting; /* the oldest first */
    VECTOR(struct worker) leaving;
    json_t *wanted, *missed; /* lists of kinds; or NULL */
    uint64_t due_ms;
    bool failed;
};

/* Reads --prepare, which may be NULL. */
int spares_read_flag(const char *given, uint64_t *most, struct error *err);

/* Asks for one of that kind, which takes the place of the oldest of another if there is no room. */
void spares_want(struct spares *spares, json_t *kind);
/* Starts those that are due. Returns how long the caller may sleep, or -1. */
int spares_tend(struct spares *spares);
/* Sends the request to the oldest of that kind that is ready, which becomes the caller's. False if
 * there is none. Another is wanted, unless the kind is rare and has not been asked for lately. */
bool spares_take(struct spares *spares, json_t *kind, bool is_rare,
                 const struct spare_request *request, struct spare *taken);
/* In the worker: says that it is ready, and waits for the request. False if it is to end. */
bool spare_await(const struct spare *spare, int signal_fd, struct spare_request *request);
/* Ends them all, and fails unless each proved its sandbox gone. */
int spares_end(struct spares *spares, struct error *err);
