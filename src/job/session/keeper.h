/* The keeper: a supervisor with an attendant that serves the session's callers. */
#pragma once

#include <pthread.h>

#include "boundary/channel/mux.h"
#include "job/session/session.h"
#include "job/session/wire.h"
#include "job/steward/protocol.h"

/* How long the steward may take over an order, on a whole processor. */
#define STEWARD_PATIENCE_MS 10000

/* A request's details. It owns them all. */
struct details {
    struct strings arguments, variables, put;
    char *folder, *path, *destination;
    struct manifest inputs;
    struct output_rules rules; /* the session's, and what the request adds */
    struct strings allowed;    /* those additions, for the record */
};

struct call {
    uint16_t number; /* 0 if the caller has none */
    uint64_t serial, timeout_ms, began_ms, started_ms, wall_ms, input_read;
    uint64_t deadline; /* of whatever is awaited now */
    uint64_t printed;
    bool ended, tree_doomed, tree_gone;
    bool printed_too_much;
    bool saw_memory_kill; /* while other commands ran too */
    int signal;           /* that the caller passed on, or 0 */
    struct outcome outcome;
    struct buffer last_words;
};

struct caller {
    int fd;                 /* -1 once it has left */
    enum request_kind kind; /* 0 until it has asked */
    struct details details;
    struct call call;
};

/* The gate runs in a thread, so that the limits stay in force meanwhile. */
struct fetch {
    struct caller *caller; /* NULL if none is under way */
    pthread_t thread;
    int done_fd;
    uint64_t began_ms;
    const char *frozen_by;
    struct gate_order order;
    struct gate_result result;
    struct error failure;
    struct notifier notifier;
    struct strings notices; /* the gate's thread adds to them */
};

/* For the record. Each list is capped. */
struct history {
    json_t *steps, *outputs;
    size_t bytes;
    uint64_t steps_omitted, outputs_omitted;
};

struct keeper {
    struct attendant attendant;
    struct job job;
    struct plan plan; /* borrows all but the list of mounts, and the output rules once stopped */
    struct session_terms terms;
    int starter_fd; /* until it has its answer */
    int sessions_fd, listener_fd;
    struct mux *mux;
    bool ready;
    uint64_t mute_until; /* 0 until the channel ends */
    uint64_t active_at, serial;
    VECTOR(struct caller *) callers;
    size_t polled_callers;
    struct fetch fetch;
    struct journal told; /* the connections that calls have reported */
    struct history history;
    uint64_t memory_kills; /* of the boundary's, those that have been acted on */
    bool untold_kill;      /* one came while no command ran */
    bool hit[LIMIT_COUNT]; /* by commands, which ended alone */
    const char *ended_by;  /* NULL if the job's outcome says it all */
    json_t *last_answer;   /* gathers what is said at the end */
};

/* Whether the memory limit, and not the disk limit, is what the session's files meet. */
static inline bool memory_bounds_files(const struct keeper *keeper)
{
    return boundary_room_for_files(&keeper->plan) < keeper->plan.limits.of[LIMIT_DISK];
}

/* keeper.c: runs the job, and returns once every caller has its answer. */
void keeper_run(const struct job_order *order, const struct session_terms *terms, int starter_fd);
/* Makes the outcome "killed", and returns false. */
bool keeper_end(struct keeper *keeper, const char *ended_by, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* callers.c */
int callers_listen(struct keeper *keeper, struct error *err);
void callers_stop_listening(struct keeper *keeper);
void callers_accept(struct keeper *keeper);
/* False if the session is to end. */
bool caller_hear(struct keeper *keeper, struct caller *caller);
/* Takes the answer. The caller is then done with. */
void caller_answer(struct caller *caller, json_t *answer);
void caller_refuse(struct caller *caller, const struct error *err);
void callers_sweep(struct keeper *keeper);

/* details.c */
int details_read(int fd, const struct output_rules *rules, struct details *details,
                 struct error *err);
void details_free(struct details *details);

/* calls.c */
extern const struct mux_hooks call_hooks; /* their context is the keeper */
/* Takes the streams. */
int call_start(struct keeper *keeper, struct caller *caller, uint64_t timeout_ms,
               struct message_fds *streams, struct error *err);
void call_signal(struct keeper *keeper, struct caller *caller, int signal);
/* Decides which commands the latest kills at the memory limit belong to. */
void calls_heed_memory_kills(struct keeper *keeper);
/* Keeps its time, and answers once it is over. False if the session is to end. */
bool call_attend(struct keeper *keeper, struct caller *caller, uint64_t now);
/* For a session that has ended: notes it in the history. */
void call_cut_short(struct keeper *keeper, struct caller *caller);
void call_add_facts(const struct call *call, json_t *facts);

/* fetch.c */
int fetch_start(struct keeper *keeper, struct caller *caller, struct error *err);
void fetch_cancel(const struct fetch *fetch);
/* Waits for it, thaws the job, and answers. */
void fetch_finish(struct keeper *keeper);

/* history.c: adds to the record and to the action log. It takes `facts`. */
void history_add(struct keeper *keeper, const char *kind, uint64_t wall_ms, json_t *facts);
void history_add_outputs(struct history *history, const json_t *outputs);
void history_write(const struct keeper *keeper, json_t *record);
