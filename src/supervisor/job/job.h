/* A sandbox as its supervisor sees it, from its plan to its closed record. Only the supervisor's
 * own files include this: everything else uses api/sandbox.h.
 *
 * The calls come in the order in which they are declared. Each does nothing that an earlier failure
 * has made pointless, so a job is always destroyed and always leaves a record. */
#pragma once

#include "api/sandbox.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/console/console.h"
#include "supervisor/gate/gate.h"
#include "supervisor/network/credentials.h"
#include "supervisor/network/publish.h"
#include "supervisor/record/keys.h"
#include "supervisor/record/lease.h"
#include "supervisor/workspace/late_files.h"
#include "supervisor/workspace/mount_search.h"

struct held_cache {
    const struct path_grant *grant;
    int folder_fd; /* locked, until the job has ended */
    uint64_t bytes;
    bool was_emptied;
};

/* While `is_searching`, all but `at_start` is its thread's. */
struct mount_watch {
    struct mount_sources sources;
    struct mounted_files at_start, found;
    struct error trouble;     /* of the latest search; or empty */
    uint64_t took_ms, due_ms; /* the CPU time of the latest search, and when the next is due */
    bool is_searching, has_told_trouble;
    bool is_quick; /* as of the latest search that was taken in */
    pthread_t thread;
    int cancel_fd;
};

struct shown_file {
    ino_t inode;
    uint64_t refused_ns; /* when the host last changed a newer one, which the job did not get */
};

/* What the job has of the host's system and of each mounted file, by the plan's mounts. */
struct host_changes {
    uint64_t system_stamp, due_ms;
    VECTOR(struct shown_file) files;
};

struct job {
    struct sandbox_options options;
    struct session *session; /* NULL in a sandbox for one command */
    enum job_stage {
        JOB_UNBUILT,
        JOB_READY, /* for its command */
        JOB_ENDED,
        JOB_RELEASED,
        JOB_DESTROYED,
    } stage;
    struct job_id id;
    struct key key;
    bool is_repeat; /* of the key's first job, so nothing runs */
    uint64_t started_ms, wall_ms;
    uint64_t prepared_ms; /* when its sandbox was built, if that was before it started; or 0 */
    int slot_fd, destination_fd;
    struct lease lease;
    const struct image *image; /* once admitted; NULL for the host's own system */
    struct image own_image;
    struct boundary *boundary;
    struct console console;
    struct egress egress;
    struct inbound inbound;
    struct publisher publisher;
    json_t *late_grants;                  /* as the record lists them; or NULL */
    size_t offers_looked_at, offers_made; /* of the journal's entries */
    struct credentials *credentials;
    struct provisions provisions;
    bool helper_survived;
    struct inputs inputs;
    struct late_files late;
    struct strings hidden_in_system; /* credential files, by their paths in the job */
    struct host_changes host_changes;
    struct mount_watch mount_watch;
    uint64_t refresh_at;
    VECTOR(struct held_cache) caches;
    struct strings variables;
    struct strings shown_command; /* for the record, if the command held a secret */
    bool hit[LIMIT_COUNT];
    bool may_have_run; /* the command was sent to the sandbox */
    bool ran, stopped, told_weaknesses;
    uint64_t cut_ms;      /* when a pause took its network and secrets; or 0 */
    uint64_t cpu_wait_ms; /* of a job that timed out while the CPUs were busy */
    int holder_fd;        /* a pidfd, or -1 */
    int interrupted_by;   /* the caller's signal, or 0 */
    bool has_tried_holder;
    bool can_be_rescued; /* it works in place on disk, and has the note for that */
    bool work_stays;     /* there, since the gate failed */
    bool incomplete;     /* something of the job's could not be delivered or kept */
    struct outcome outcome;
    struct gate_result gate;
    struct cleanup cleanup;
    json_t *record;
};

/* The options have an only command. For a session, that is the command runner. */
void job_create(struct job *job, const struct sandbox_options *options, struct session *session);
/* Only while it is ready. */
int job_put(struct job *job, struct inputs *added, struct error *err);
/* Runs the command, and then ends every process. */
void job_exec(struct job *job);
/* As a result has them; or NULL. The caller owns them. */
json_t *job_changes(struct job *job, struct error *err);
void job_release(struct job *job);
/* It never waits for whoever reads the job's output. */
void job_destroy(struct job *job);
/* explain.c: delivers the rest of the output, and tells the user how it all went. */
void job_conclude(struct job *job);
void job_free(struct job *job);

/* report.c: how it stands, at any stage. It takes the captured output out of the job. */
void job_fill_result(struct job *job, struct sandbox_result *result);

/* How a console is to serve that command. */
struct console_options console_options_for(const struct sandbox_command *command, int log_fd);
