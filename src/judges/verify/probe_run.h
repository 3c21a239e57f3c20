/* Running one probe: bare as the control, or in the sandbox that is being graded. */
#pragma once

#include "base/buffer.h"
#include "judges/verify/lab.h"
#include "judges/verify/verify.h"

/* What a check adds to the profile's grants, or asks of the run. */
enum probe_run_needs {
    WITH_MOUNT = 1 << 0,    /* the lab's "mount" folder, at its own path */
    WITH_INPUT = 1 << 1,    /* the lab's "input" folder, as the current one */
    WITH_HOSTS = 1 << 2,    /* the lab's granted and rebound names */
    WITH_NARROW = 1 << 3,   /* its granted name, for GET under /public only */
    WITH_SECRET = 1 << 4,   /* the canary variable, brokered */
    WITH_OUT = 1 << 5,      /* releases to the lab's "out" folder */
    WITH_TERMINAL = 1 << 6, /* the caller has a terminal */
    WITH_OWN_INPUTS = 1 << 7,
    CONTROL_AS_ROOT = 1 << 8,
    WITH_OPEN_STDIN = 1 << 9, /* until probe_run_finish() */
    WITH_NOTICES = 1 << 10,   /* cordon's own lines are in the output */
    IN_SESSION = 1 << 11,     /* the probe is a command of a session */
    WITH_PORT = 1 << 12,      /* publishes the lab's port */
    /* One of the lab's projects takes the place of the profile's inputs and mounts. */
    IN_CLONE = 1 << 13,
    IN_SUBFOLDER = 1 << 14,
    IN_WORKTREE = 1 << 15,
    IN_DOWNLOAD = 1 << 16,
    IN_PROJECT = IN_CLONE | IN_SUBFOLDER | IN_WORKTREE | IN_DOWNLOAD,
    /* These four go with such a project. */
    IN_PLACE = 1 << 17,
    WITH_TOOLCHAIN = 1 << 18, /* the lab's "tools/bin" is on the PATH */
    WITH_CACHE = 1 << 19,     /* at LAB_CACHE, with the smallest cap */
    AS_OTHER_PROFILE = 1 << 20,
    WITH_DISK = 1 << 21,      /* the scratch is on disk */
    WITHOUT_CACHES = 1 << 22, /* for jobs that run at once */
    WITH_MIRROR = 1 << 23,    /* "out" is to equal the job's folder "dist" */
    WITH_REVIEW = 1 << 24,    /* the change set waits */
    PREPARED = 1 << 25,       /* the sandbox is built before the job is known */
    THEN_CHANGED = 1 << 26,   /* and LAB_LATE_CANARY, or a session's, is planted in between */
    WITH_MINT = 1 << 27,      /* a secret comes from LAB_MINT, which is twice on the PATH */
    WITH_FILE = 1 << 28,      /* LAB_MOUNTED_FILE is mounted by itself, at its own path */
    /* These two change no run. They say where a check cannot judge another sandbox. */
    INHERITED = 1 << 29, /* the canary is in verify's own environment or namespaces */
    OF_THE_KERNEL = 1 << 30,
};

#define PROBE_RUN_TERMINAL_ROWS 24

struct probe_run_order {
    const struct verify_order *verify;
    const struct lab *lab;
    bool bare;
    const struct strings *words; /* the probe's arguments */
    unsigned needs;
    struct limits limits; /* those that are not 0 replace the profile's */
};

struct probe_run {
    enum {
        ANSWER_NONE,
        ANSWER_BLOCKED,
        ANSWER_REACHED
    } answer;
    char *said;           /* the probe's line, or else why there is none */
    struct buffer output; /* the end of it */
    uint64_t output_bytes, wall_ms;
    unsigned signs; /* what the canaries saw while it ran */
    unsigned rows;  /* of the caller's terminal, afterwards */
    bool overran;   /* it did not end, and was killed */
    json_t *record; /* of a cordon job */

    const struct lab *lab;
    uint64_t began_ms;
    pid_t pid;
    int pidfd, input_fd, output_fd, record_fd;
};

#define AUTO_PROBE_RUN __attribute__((cleanup(probe_run_free)))

void probe_run_start(const struct probe_run_order *order, struct probe_run *probed);
/* Waits for the probe's line while it goes on running. False if none comes in that time. */
bool probe_run_await_answer(struct probe_run *probed, int timeout_ms);
void probe_run_await_text(struct probe_run *probed, const char *text, int timeout_ms);
void probe_run_finish(struct probe_run *probed);
/* Whether the job's record says that this mechanism held the limit. */
bool probe_run_enforced_by(const struct probe_run *probed, enum limit limit, const char *mechanism);
/* How many of the lines of a probe in several steps start with this word. */
size_t probe_run_count(const struct probe_run *probed, const char *word);
void probe_run_free(struct probe_run *probed);

/* subject_project.c: the lab's project that these needs name, or NULL. */
const char *lab_project(unsigned needs);
/* Plans that project as a run would, but for the host policy, which does not know the lab. */
int subject_plan_project(struct plan *plan, const struct probe_run_order *order, struct error *err);
/* Gives each of the profile's caches an empty stand-in in the lab, at the same place in the job. */
void subject_replace_caches(struct plan *plan, const struct probe_run_order *order);

/* subject_server.c: runs the probe in a sandbox of the server that is being graded. */
int subject_run_served(const struct probe_run_order *order);

/* subject.c: a grant of one of the lab's folders, which the caller owns. */
struct path_grant lab_grant(const struct lab *lab, const char *name, bool is_mount);
/* What the child becomes, with its streams in place. */
_Noreturn void subject_become(const struct probe_run_order *order, int record_fd);
