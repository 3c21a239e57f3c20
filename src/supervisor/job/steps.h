/* The parts of a job's life, one file each. */
#pragma once

#include "supervisor/job/job.h"

/* job.c: writes the record to the file that the options name, if any. */
void job_copy_record(struct job *job, const struct buffer *text);

/* admit.c: finds the image, waits for a turn, chooses the boundary, and screens the mounts. */
int job_admit(struct job *job, struct error *err);
/* Without `waits`, it fails at the concurrency limit. */
int job_take_slot(struct job *job, bool waits, struct error *err);
bool job_wants_workspace(const struct job *job);
/* It comes before anything that could outlive this process. */
int job_take_lease(struct job *job, struct error *err);
/* Adds to the lease what the boundary has made since. */
int job_note_traces(struct job *job, struct error *err);

/* mounts.c: has the boundary hide the credential files in mounted folders. */
int job_screen_mounts(struct job *job, struct error *err);
/* The same for those that appear while the job runs, before a session's request, and once it has
 * stopped. */
void job_watch_mounts(struct job *job, uint64_t now);
void job_catch_up_on_mounts(struct job *job);
void job_end_mount_watch(struct job *job);

/* caches.c: makes and locks them before the boundary begins, and lets go once the job has ended. */
int job_take_caches(struct job *job, struct error *err);
void job_leave_caches(struct job *job);
json_t *job_caches_json(const struct job *job);

/* network.c: refuses a job that would get a secret's real value, as when the caller's shell has
 * expanded it inside double quotes. */
int job_vet_secrets(struct job *job, struct error *err);
/* The same for other words. Each that holds a value is masked. */
int job_vet_words(const struct job *job, struct strings *words, struct error *err);
/* Before the boundary begins, and once it has started. */
int job_prepare_network(struct job *job, struct error *err);
int job_connect_network(struct job *job, struct error *err);
/* Gives a running job the doors for that host, with a broker behind them. It grants nothing. */
int job_open_doors(struct job *job, const struct network_grant *grant, struct error *err);
/* Closes the published ports, stops the broker, and ends the secrets. Once. */
void job_end_network(struct job *job);
/* After that: adds what was seen of them to `seen`. */
void job_prove_network_gone(const struct job *job, struct observation *seen);
/* If cordon is paused, cuts the running job's network and ends its secrets. The job keeps
 * running. */
void job_heed_pause(struct job *job);

/* allow.c: answers `cordon allow` or `cordon profile learn`, if one of them is waiting. */
void job_heed_owner(struct job *job);
/* Tells of hosts that were blocked a moment ago, with the command that opens them. */
void job_offer_grants(struct job *job);

/* environment.c */
void job_make_environment(struct job *job);
/* The job's TERM, for a caller whose own is `name`, which may be NULL. */
const char *job_terminal_name(const struct job *job, const char *name);
/* toolchain.c: says so if the caller's PATH has the command in a place that the job cannot see. */
bool job_advise_toolchain(const struct job *job, const char *command, bool found_inside,
                          const struct notifier *notifier);

/* supervise.c: carries the streams and enforces the limits until the job ends, or must. */
void job_supervise(struct job *job);
/* Takes a waiting signal that stops a job, and makes it the outcome. */
bool job_take_interruption(struct job *job);

/* refresh.c: keeps what an overlay shows up to date with the host, but for what the job must not
 * see. The second is for a session's request, which must find it so at once. */
#define REFRESH_EVERY_MS 1000
void job_refresh_if_due(struct job *job, uint64_t now);
void job_refresh(struct job *job);
/* False while it waits for a job, or is a server's and idle. The host is not watched for it then.
 */
bool job_is_in_use(const struct job *job);

/* system_credentials.c */
int job_screen_system(struct job *job, struct error *err);

/* host_changes.c */
/* Installing a package changes one of these. The list ends with NULL. */
extern const char *const system_paths[];
void job_begin_following_host(struct job *job);
void job_follow_host(struct job *job);
/* For a job that has stopped: notes the credential files that have appeared since the last look. */
void job_look_last(struct job *job);

/* explain.c: settles the outcome of a stopped job, and tells the user. */
void job_settle(struct job *job);
void outcome_set_not_started(struct outcome *outcome, const char *command, int cause);
void outcome_set_killed(struct outcome *outcome, int signal, const char *format, ...)
    PRINTF_LIKE(3, 4);
void outcome_set_limit(struct outcome *outcome, enum limit limit, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* An event whose remedy is to raise that limit. */
struct event limit_event(enum limit limit);
/* What `run` exits with, as far as that is known. */
int job_exit_status(const struct job *job);
/* By its own last words. The machine's disk can fill up below the job's limit. */
bool job_failed_for_room(const struct job *job);
/* Reports the limits in `hit` that do not end a job. If there are none, it guesses one from
 * `last_words`, the end of a failed command's output, which may be NULL. */
void explain_soft_limits(const struct limits *limits, const bool hit[LIMIT_COUNT],
                         const struct buffer *last_words, const struct notifier *notifier);

/* report.c: the record as it stands. The caller owns it. */
json_t *job_record(const struct job *job);
json_t *job_grants_json(const struct job *job);
json_t *command_json(const struct strings *command);
json_t *cleanup_json(const struct cleanup *cleanup);
enum verdict cleanup_verdict(const struct cleanup *cleanup);
/* Whether a process, a cgroup or a secret is left that a later gc may remove. */
bool cleanup_needs_retry(const struct cleanup *cleanup);

/* once.c: if the idempotency key's first job has ended, this one is left destroyed, with that one's
 * id and record. A key whose first job's end is unknown is an error. */
int once_claim(struct job *job, struct error *err);
/* Keeps the outcome for a new key, or withdraws the key if the job never started. */
void once_settle(struct job *job);
/* As a result has it; NULL with no key. The caller owns it. */
json_t *once_json(const struct job *job);

/* weaknesses.c: tells of weaker controls, before the job starts. Under --strict, a weakness is an
 * error. */
int job_tell_weaknesses(struct job *job, struct error *err);
/* After it: says that there was no cgroup, if the job met a limit that one would have held. */
void job_retell_weaknesses(const struct job *job);

/* outputs.c: before anything is made, opens the destination, and refuses a job whose work could not
 * be kept. */
int job_prepare_outputs(struct job *job, struct error *err);
/* Once the inputs are copied: notes what each git index among them stages. */
void job_note_git_indexes(struct job *job);
/* The input folder that a session's changes are applied to if it named no destination; or NULL. */
const char *first_top_folder(const struct plan *plan);
/* How the workspace would leave for `destination`, which may be NULL. It has no descriptors yet. */
struct gate_order job_make_gate_order(struct job *job, const char *destination);
/* Gives the order its source: the stopped or frozen job's workspace. The caller closes that. */
int job_open_source(struct job *job, struct gate_order *order, struct error *err);
/* The same from the folder that open_workspace gives. */
int open_stored_source(const struct plan *plan, int workspace, struct gate_order *order,
                       struct error *err);
void job_close_source(struct gate_order *order);
/* What the gate would take from that source, as a result has it; or NULL. The caller owns it. */
json_t *list_changes(struct gate_order order, struct error *err);
/* For a job that has stopped. */
void job_pass_gate(struct job *job);
/* Tells the lease how the job ended, in case no record can be stored. */
void job_note_end(const struct job *job, bool gate_is_done);

/* rescue_note.c: whether the job's work is to wait if its supervisor dies. */
bool job_keeps_work(const struct job *job);
/* The note is made again whenever the manifest changes, and is forgotten once the scratch no longer
 * has the work. */
void job_note_for_rescue(struct job *job);
void rescue_forget(const struct state *state, const char *id);
/* rescue.c: for a job that has ended with its supervisor. `held_fd` is its workspace if that is in
 * memory, else -1. After a failure, a scratch on disk must stay. */
int rescue_work(const struct state *state, const char *id, int held_fd, struct job_id *kept,
                struct error *err);
/* reap.c: mends a release that the job's supervisor left unfinished. False if it could not. */
bool mend_release(const struct state *state, const char *id);

/* work_holder.c. A native job that ends sooner than this does not pay for a holder. */
#define HOLDER_AFTER_MS 200
void job_start_holder(struct job *job);
void job_end_holder(struct job *job);
struct held_work {
    struct job_id kept;                             /* the waiting set; or empty */
    char trouble[sizeof((struct error){ 0 }.text)]; /* why not all of it was kept; or empty */
};
/* For whoever cleans up. False if the holder is still at work. */
bool work_holder_await(const struct state *state, const char *id, struct held_work *held);
