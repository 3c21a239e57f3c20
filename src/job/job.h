/* One job, from its plan to its closed record. */
#pragma once

#include <signal.h>

#include "base/notice.h"
#include "boundary/boundary.h"
#include "console/console.h"
#include "egress/credentials.h"
#include "gate/gate.h"
#include "job/files.h"
#include "record/lease.h"

/* Exit statuses of `run` that are cordon's own. */
enum {
    STATUS_HELD = 123,
    STATUS_TIMEOUT = 124,
    STATUS_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_KILLED = 137,
};

#define RESULT_SCHEMA "cordon.result/1"

/* How long a job may take to end by itself after its caller's signal. */
#define GRACE_MS 2000

/* Works beside the supervisor, in its loop, and has the job's stdin and stdout to itself. */
struct attendant {
    size_t most_waits;
    /* Takes both descriptors. */
    int (*begin)(struct attendant *self, int to_job, int from_job, struct error *err);
    /* Says how many it has filled, and may bring `wake_at` nearer. */
    size_t (*list_waits)(struct attendant *self, struct pollfd *waits, uint64_t *wake_at);
    /* False ends the job, with the outcome that it has set. */
    bool (*attend)(struct attendant *self, const struct pollfd *waits, size_t count);
    /* Before the job is stopped, and after. */
    void (*withdraw)(struct attendant *self);
    void (*collect)(struct attendant *self);
    void (*add_to_record)(struct attendant *self, json_t *record);
};

/* Nothing here is owned by the job. */
struct job_order {
    const struct plan *plan; /* NULL if none could be made, and then `refusal` says why */
    const struct error *refusal;
    const struct strings *command;
    const struct job_files *files;   /* inputs beside the plan's; or NULL */
    const struct strings *own_paths; /* the caller's results, left out of the inputs; or NULL */
    struct job_id id;                /* empty for a new one */
    bool is_checkup;           /* doctor's job: it runs in a pause, and nobody reads its notices */
    bool cpus_are_busy;        /* with the caller's other jobs */
    bool reaped_lately;        /* the caller's last job looked for orphans, so this one need not */
    const struct image *image; /* the plan's, if the caller has it open already; else NULL */
    const char *destination;   /* canonical, or NULL */
    const char *folder;        /* the user's current one, if a release is to be undoable there */
    int record_fd;             /* gets a copy of the record; or -1 */
    progress_shower *show_progress; /* or NULL */
    bool at_terminal;               /* say what is discarded, and what waits in quarantine */
    struct console_options console;
    int signal_fd;             /* a signalfd for job_signals(), or -1 */
    const struct state *state; /* NULL if it could not be opened */
    const struct notifier *notifier;
    struct attendant *attendant; /* or NULL */
    /* Called if the command ends by itself, before the job is cleared away; or NULL. */
    void (*on_exit)(void *context);
    void *context;
};

enum outcome_status {
    OUTCOME_ERROR,
    OUTCOME_REFUSED,
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_LIMIT,
    OUTCOME_KILLED,
};

struct outcome {
    enum outcome_status status;
    int exit_code; /* -1 if there is none */
    int signal;    /* 0 if there is none */
    enum limit limit;
    struct error reason; /* empty for a job that ended by itself */
};

struct job {
    struct job_order order;
    struct job_id id;
    uint64_t started_ms, wall_ms;
    int slot_fd, destination_fd;
    struct lease lease;
    const struct image *image; /* once admitted; NULL for the host's own system */
    struct image own_image;
    struct boundary *boundary;
    struct console console;
    struct egress egress;
    struct credentials *credentials;
    struct provisions provisions;
    bool helper_survived;
    struct manifest inputs;
    struct strings left_out; /* of the inputs: credentials, sockets */
    struct strings variables;
    struct strings shown_command; /* for the record, if the command held a secret */
    bool hit[LIMIT_COUNT];
    bool may_have_run; /* the command was sent to the sandbox */
    bool ran, stopped, told_weaknesses;
    uint64_t cut_ms;      /* when a pause took its network and secrets; or 0 */
    uint64_t cpu_wait_ms; /* of a job that timed out while the CPUs were busy */
    int interrupted_by;   /* the caller's signal, or 0 */
    bool incomplete;      /* something of the job's could not be delivered or kept */
    struct outcome outcome;
    struct gate_result gate;
    struct cleanup cleanup;
    json_t *record;
};

/* What `cordon kill` sends to a supervisor. */
#define SIGNAL_KILL_JOB SIGUSR1

/* The signals that a supervisor blocks, and reads from `signal_fd`. */
void job_signals(sigset_t *signals);
/* Blocks them, and returns that descriptor. */
int job_open_signals(struct error *err);

/* Makes nothing. Fails if every job of this order would be refused, and tells of weak controls. */
int job_foresee(const struct job_order *order, struct error *err);
/* Always leaves a closed record in `job`. It never waits for whoever reads the job's output. */
void job_run(const struct job_order *order, struct job *job);
/* Delivers the rest of the output, tells the user, and returns the exit status of `run`. */
int job_conclude(struct job *job);
/* That status, as far as it is known before the output is delivered. */
int job_exit_status(const struct job *job);
/* The id, the captured output and the record, as `run --json` prints them. The caller owns it. */
json_t *job_result(const struct job *job);
void job_free(struct job *job);
