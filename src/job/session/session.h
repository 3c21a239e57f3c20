/* A sandbox that is kept for several commands. It is one job, whose supervisor, the keeper, runs
 * apart from its callers and listens on a socket in the state folder.
 *
 * Each function returns the keeper's answer, which the caller owns, or NULL with an error. It has
 * "status", the exit status, and "notices", the lines for the user. */
#pragma once

#include "job/job.h"

#define DEFAULT_IDLE_MS ((uint64_t)10 * 60 * 1000)

struct session_terms {
    uint64_t idle_ms;
    int lifeline_fd; /* the session ends when this socket is shut; or -1 */
};

/* The order needs no command, signals or streams. It forks, so the caller has no other thread. The
 * answer has "id". */
json_t *session_start(const struct job_order *order, const struct session_terms *terms,
                      struct error *err);

struct session {
    const struct state *state;
    const char *id;
    int signal_fd;    /* a signalfd for job_signals(), or -1 */
    bool at_terminal; /* as in a job's order */
};

/* `additions` is what flags add for this one request: see request_plan_additions(). */

/* Takes its variables, workdir and timeout. The console is prepared, with no pty, and is left
 * collected. The answer has "outcome" and "connections" as a record has, and "wall_ms". */
json_t *session_exec(const struct session *session, const struct strings *command,
                     const struct plan *additions, struct console *console, struct error *err);
/* Copies in its inputs, and `files`, which may be NULL. */
json_t *session_put(const struct session *session, const struct plan *additions,
                    const struct job_files *files, struct error *err);
/* Releases a normal path of the workspace, or with "" all that has changed, to the same place in
 * the canonical destination. It adds the output rules. The answer has "outputs". */
json_t *session_get(const struct session *session, const char *path, const char *destination,
                    const struct plan *additions, struct error *err);
/* The destination may be NULL. The answer has "record". */
json_t *session_stop(const struct session *session, const char *destination,
                     const struct plan *additions, struct error *err);
