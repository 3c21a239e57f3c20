/* What came of a call on a sandbox, and its forms in JSON. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/event.h"
#include "base/job_id.h"
#include "base/verdict.h"
#include "supervisor/plan/limit.h"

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

enum outcome_status {
    OUTCOME_ERROR,
    OUTCOME_REFUSED,
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_LIMIT,
    OUTCOME_KILLED,
};

/* How a command ended. */
struct outcome {
    enum outcome_status status;
    int exit_code; /* -1 if there is none */
    int signal;    /* 0 if there is none */
    enum limit limit;
    struct error reason; /* empty for a command that ended by itself */
};

/* What a record's cleanup proof looks at, in its order. */
enum cleanup_check {
    CLEANUP_PROCESSES,
    CLEANUP_CGROUPS,
    CLEANUP_MOUNTS,
    CLEANUP_NETWORK,
    CLEANUP_CREDENTIALS,
    CLEANUP_WRITABLE_LAYER,
    CLEANUP_CHECK_COUNT,
};

/* The parts of a result that are JSON. Each is NULL where the call gives none. */
enum result_part {
    RESULT_CONNECTIONS, /* this and the next as in a record */
    RESULT_OUTPUTS,
    RESULT_RECORD,
    RESULT_CHANGES,     /* {"written": [PATH], "deleted": [PATH]} */
    RESULT_IDEMPOTENCY, /* {"standing", "first"} */
    RESULT_PART_COUNT,
};

struct sandbox_result {
    struct job_id id;
    int status;         /* what `run` would exit with */
    struct error error; /* what cordon refused, or could not do of its own part; or empty */

    bool has_outcome;
    struct outcome outcome;
    uint64_t wall_ms;
    bool session_ended; /* while the command ran */
    bool detached;      /* the caller left an entered command, which goes on */

    enum verdict cleanup; /* once it is destroyed */
    bool incomplete;      /* something of the job's could not be delivered or kept */
    bool cut_by_pause;
    int disk_failure;   /* the errno of a disk that would not take what the job left; or 0 */
    int interrupted_by; /* the caller's signal; or 0 */

    struct buffer output[2]; /* stdout and stderr, if they were captured */
    json_t *parts[RESULT_PART_COUNT];
};

/* The key of each part in JSON. */
extern const char *const result_part_names[RESULT_PART_COUNT];

/* The exit status that this outcome gives `run`, before outputs and cleanup are considered. */
int outcome_exit_status(const struct outcome *outcome);
/* The caller owns what these return. */
json_t *outcome_json(const struct outcome *outcome);
/* As `run --json` prints it: schemas/result.schema.json. */
json_t *result_json(const struct sandbox_result *result);
/* Adds to `object` what `session --json` prints of it. */
void result_add_session_json(const struct sandbox_result *result, json_t *object);
/* Adds "stdout" and "stderr". */
void result_add_output_json(const struct sandbox_result *result, json_t *object);

/* Appends the event's sentence, masked, to an array of "notices". An event with no text is
 * skipped. */
void notices_add(void *notices, const struct event *event);

/* Empties the result, except for its id. */
void result_clear(struct sandbox_result *result);
