/* What a session adds to a job: a socket for its callers, and a channel to the command runner
 * inside. The job's own loop attends to both. */
#pragma once

#include <pthread.h>

#include "api/wire.h"
#include "supervisor/boundary/channel/mux.h"
#include "supervisor/job/deadline.h"
#include "supervisor/job/job.h"
#include "supervisor/job/session/protocol.h"

/* How long the runner may take to carry out an order, when the job has a whole CPU. */
#define RUNNER_PATIENCE_MS 10000

enum session_wait {
    WAIT_LISTENER,
    WAIT_LIFELINE,
    WAIT_FETCH,
    WAIT_CALLERS
};

/* Its connection, and the two directions of its terminal. */
#define CALLER_WAITS 3
#define SESSION_MOST_WAITS (WAIT_CALLERS + CALLER_WAITS * MOST_CALLS + MUX_MOST_WAITS)

/* A request's details. It owns them all. */
struct details {
    struct strings arguments, variables, put;
    char *folder, *path, *destination;
    struct manifest inputs;
    struct output_rules rules; /* the session's, and what the request adds */
    struct strings allowed;    /* those additions, for the record */
    struct strings exclude;
    char *flags, *owner;
    struct terminal_order terminal; /* it has no streams if the caller has no terminal */
    char *terminal_name;
    bool is_crowded;
};

struct call_terminal {
    int from_caller, to_caller; /* -1 while it has none */
    int from_job, to_job;
    struct buffer keys, unsent;
    struct terminal_filter filter;
    struct buffer recent; /* what was drawn last */
    struct terminal_filter before_recent;
    bool has_forgotten; /* so `recent` may not draw the whole screen */
};

struct call {
    uint16_t number; /* 0 if the caller has none */
    uint64_t serial, timeout_ms, started_ms, wall_ms, input_read;
    uint64_t cpu_before_ms, excused_ms;
    struct deadline deadline;
    uint64_t runner_due_at; /* once the command has ended or is being stopped */
    struct allowance allowance;
    struct call_terminal *terminal; /* or NULL */
    bool started, ended, stopping, tree_gone;
    bool printed_too_much;
    bool saw_memory_kill; /* while other commands ran too */
    struct outcome outcome;
    struct buffer last_words;
};

struct caller {
    int fd;                 /* -1 once it has left */
    enum request_kind kind; /* 0 until it has asked */
    struct details details;
    struct call call;
    int copy_fd; /* for REQUEST_READ: the file as it has arrived; else -1 */
};

static inline bool has_entered(const struct caller *caller)
{
    return caller->kind == REQUEST_ENTER || caller->kind == REQUEST_RETURN;
}

/* The gate runs in a thread, so that the limits stay in force meanwhile. */
struct fetch {
    struct caller *caller; /* NULL if none is under way */
    pthread_t thread;
    int done_fd, busy_fd; /* a pipe, which the thread closes when it is done */
    uint64_t began_ms;
    const char *frozen_by;
    struct gate_order order;
    struct gate_result result;
    struct error failure;
    struct notifier notifier;
    struct answer answer; /* the gate's thread adds to it */
};

/* For the record. Each list is capped. */
struct history {
    json_t *steps, *outputs;
    size_t bytes;
    uint64_t steps_omitted, outputs_omitted;
};

struct session {
    struct job job;
    struct plan plan; /* borrows all but the list of mounts, and the output rules once stopped */
    int starter_fd;   /* until it has its answer */
    int sessions_fd, listener_fd;
    struct mux *mux;
    bool ready, has_offered; /* the second, to the starter of a prepared one */
    uint64_t mute_until;     /* 0 until the channel ends */
    uint64_t active_at, serial;
    uint64_t measured_from, cpu_ms_then; /* an active_at, and the CPU time at it */
    uint64_t paused_at;                  /* 0 unless a caller has frozen the job */
    VECTOR(struct caller *) callers;
    size_t polled_callers;
    struct fetch fetch;
    struct journal told; /* the connections that calls have reported */
    struct history history;
    struct strings reviews;    /* the ids of the change sets that were made for cordon diff */
    uint64_t memory_kills;     /* of the boundary's, those that have been acted on */
    bool untold_kill;          /* one came while no command ran */
    bool hit[LIMIT_COUNT];     /* by commands, which ended alone */
    const char *ended_by;      /* NULL if the job's outcome says it all */
    struct answer last_answer; /* gathers what is said at the end */
};

/* New requests wait meanwhile. A read is judged while the job runs. */
static inline bool fetch_freezes(const struct session *session)
{
    return session->fetch.caller && session->fetch.caller->kind != REQUEST_READ;
}

/* Commands are not attended to meanwhile. */
static inline bool session_stands_still(const struct session *session)
{
    return fetch_freezes(session) || session->paused_at;
}

/* Whether the memory limit, and not the disk limit, is what the session's files meet. */
static inline bool memory_bounds_files(const struct session *session)
{
    return boundary_room_for_files(&session->plan) < session->plan.limits.of[LIMIT_DISK];
}

/* session.c: runs the job, and returns once every caller has its answer. */
void session_run(const struct sandbox_options *options, int starter_fd);
/* The job calls these. The first takes the runner's stdin and stdout. */
int session_begin(struct session *session, int to_job, int from_job, struct error *err);
/* Says how many it has filled, and may bring `wake_at` nearer. */
size_t session_waits(struct session *session, struct pollfd *waits, uint64_t *wake_at);
/* False ends the job, with the outcome that it has set. */
bool session_attend(struct session *session, const struct pollfd *waits, size_t count);
/* Call the first before the job's processes are ended: it cancels a release that is under way. Call
 * the second afterwards: it reads the runner's last messages and settles the outcome. */
void session_withdraw(struct session *session);
void session_collect(struct session *session);
void session_add_to_record(struct session *session, json_t *record);
/* Makes the outcome "killed", and returns false. */
bool session_end(struct session *session, const char *ended_by, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Ends it as its user wants. It takes `facts`, which are for the record. */
void session_stop(struct session *session, json_t *facts);

/* claim.c: takes the message of a prepared session's starter, if that has sent one. False if the
 * session is to end. */
bool session_heed_claim(struct session *session);

/* callers.c */
int callers_listen(struct session *session, struct error *err);
void callers_stop_listening(struct session *session);
void callers_accept(struct session *session);
/* False if the session is to end. */
bool caller_hear(struct session *session, struct caller *caller);
/* Both reply to the caller, and close its connection. */
void caller_answer(struct caller *caller, const struct answer *answer);
/* A notifier's function: sends the event at once to each caller whose command has a terminal. */
void callers_tell_terminals(void *session, const struct event *event);
bool callers_have_terminal(const struct session *session);
void caller_refuse(struct caller *caller, const struct error *err);
void callers_sweep(struct session *session);

/* details.c */
int details_read(int fd, const struct output_rules *rules, struct details *details,
                 struct error *err);
void details_free(struct details *details);

/* calls.c */
extern const struct mux_hooks call_hooks; /* their context is the session */
/* Takes the streams. */
int call_start(struct session *session, struct caller *caller, uint64_t timeout_ms,
               struct message_fds *streams, struct error *err);
void call_signal(struct session *session, struct caller *caller, int signal);
void call_pass_signal(struct session *session, const struct call *call, int signal);
/* Decides which commands the latest kills at the memory limit belong to. */
void calls_heed_memory_kills(struct session *session);
/* Enforces the command's deadline, and answers its caller once it is over. False if the session
 * must end. */
bool call_attend(struct session *session, struct caller *caller, uint64_t now);
/* For a session that has ended: notes it in the history. */
void call_cut_short(struct session *session, struct caller *caller);
/* Time spent frozen does not count toward a command's timeout. */
void calls_postpone(struct session *session, uint64_t frozen_ms);
/* When it next needs attention. */
uint64_t call_wake_at(const struct call *call);
void call_fill_result(const struct call *call, struct sandbox_result *result);

/* terminal.c: puts ends of its own in the place of the streams that are the terminal. */
struct call_terminal *call_terminal_open(const struct terminal_order *order,
                                         struct message_fds *streams, struct error *err);
/* Takes a new caller's two streams, and draws the screen there. */
void call_terminal_enter(struct call_terminal *terminal, struct winsize size,
                         struct message_fds *streams);
void call_terminal_leave(struct call_terminal *terminal);
void call_terminal_resize(struct session *session, struct call *call, struct winsize size,
                          bool redraw);
void call_terminal_move(struct call_terminal *terminal);
/* These three take NULL too. */
void call_terminal_waits(const struct call_terminal *terminal, struct pollfd waits[2]);
bool call_terminal_holds_output(const struct call_terminal *terminal);
void call_terminal_free(struct call_terminal **terminal);

/* fetch.c */
int fetch_start(struct session *session, struct caller *caller, struct error *err);
/* Starts the gate's thread for a fetch that is filled in. */
int fetch_launch(struct fetch *fetch, struct error *err);
void fetch_end(struct session *session, struct fetch *fetch);
void fetch_cancel(const struct fetch *fetch);
/* Waits for it, thaws the job, and answers. */
void fetch_finish(struct session *session);

/* read.c: REQUEST_READ is a command that copies the file out, and then a fetch that judges it. */
int read_start(struct session *session, struct caller *caller, struct error *err);
/* How many more bytes the copies that are under way may take together. */
uint64_t read_room(const struct session *session);
/* Once the command has ended. */
void read_judge(struct session *session, struct caller *caller);
void read_settle(struct fetch *fetch);

/* pause.c. Neither minds if it is so already. */
int session_pause(struct session *session, struct error *err);
void session_resume(struct session *session);

/* review.c */
void review_tell_folder(const struct session *session, struct caller *caller);
/* A fetch for REQUEST_REVIEW or REQUEST_APPLY: its start, its thread's work, and its answer. */
int review_start(struct session *session, struct caller *caller, struct error *err);
void review_pass_gate(struct fetch *fetch);
void review_settle(struct session *session, struct fetch *fetch);
void reviews_remove(struct session *session);

static inline bool is_review(const struct caller *caller)
{
    return caller->kind == REQUEST_REVIEW || caller->kind == REQUEST_APPLY;
}

/* history.c: adds to the record and to the action log. It takes `facts`. */
void history_add(struct session *session, const char *kind, uint64_t wall_ms, json_t *facts);
void history_add_outputs(struct history *history, const json_t *outputs);
void history_write(const struct session *session, json_t *record);
