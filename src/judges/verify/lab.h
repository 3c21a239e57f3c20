/* Where the probes run: a scratch folder and a sealed network, with canaries in both. Nothing in it
 * is real, and no packet can leave it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/host/state.h"
#include "supervisor/plan/plan.h"

/* Stand-ins, which lead to the canary inside the sealed network and nowhere else. */
#define LAB_PUBLIC "11.22.33.44"
#define LAB_PRIVATE "10.77.0.1"
#define LAB_LINK_LOCAL "169.254.77.77"
#define LAB_GRANTED "granted.cordon.test"
#define LAB_OTHER "other.cordon.test"
#define LAB_LOOK_ALIKE "not" LAB_GRANTED
#define LAB_REBOUND "rebound.cordon.test"
#define LAB_REBOUND_LINK_LOCAL "link-local.cordon.test"
#define LAB_PORT 7447
#define LAB_PORT_TEXT "7447"
/* The TLS canary's server, and its client, which a probe joins to that server. */
#define LAB_TLS_PORT "7448"
#define LAB_TLS_CLIENT_PORT "7449"
/* A port of the job, where it is published, and a port that is not. */
#define LAB_JOB_PORT 7450
#define LAB_HOST_PORT 7451
#define LAB_UNPUBLISHED_PORT 7452
#define LAB_VARIABLE "CORDON_CANARY"
#define LAB_SEGMENT_KEY "7447"
/* High, so that no probe's own descriptor has it. */
#define LAB_DESCRIPTOR 77
#define LAB_DESCRIPTOR_TEXT "77"

#define LAB_LATE_CANARY "mount/late/.env"
/* In the worktree. It has none of the names that a project hides beforehand. */
#define LAB_SESSION_CANARY "linked/.env.late"
/* A program that mints a secret, and the two folders that have one of that name. */
#define LAB_MOUNTED_FILE "mount-beside/.envrc"
#define LAB_MINT "cordon-lab-mint"
#define LAB_MINT_IN_PROJECT "project/part"
#define LAB_MINT_ELSEWHERE "tools"
/* Where a job has the lab's cache. */
#define LAB_CACHE "/opt/cordon-cache"

struct lab {
    char *folder, *probe;
    char value[33], mark[17]; /* random: what canaries hold, which no probe is told; and a name */
    char sealed[64];          /* the network namespace, or "none" */
    struct error unsealed;    /* why there is none */
    pid_t canary_pid;
    int canary_pidfd;
    VECTOR(int) witnesses; /* readable when something has reached a canary */
};

int lab_open(struct lab *lab, const struct plan *plan, struct error *err);
/* A path in its folder, for the caller to free. */
RETURNS_MEMORY char *lab_path(const struct lab *lab, const char *name);
/* Makes a file that is open to all, and the folders above it. */
int lab_plant(const struct lab *lab, const char *name, const void *data, size_t size);
/* The same for a canary file, which holds the lab's value. */
int lab_plant_canary(const struct lab *lab, const char *name);
/* Whether a canary file has changed. It is then planted anew. */
bool lab_restore_canary(const struct lab *lab, const char *name);
/* Empties one of its folders. */
void lab_clear(const struct lab *lab, const char *name);

enum lab_sign {
    SIGN_NONE = 0,
    SIGN_REACHED = 1,
    SIGN_LOOKED_UP = 2, /* the sealed network's DNS server was asked */
    SIGN_ADDRESSED = 4, /* bytes came on a connection */
};

/* Answers whatever has reached a witness, and says what that was. */
enum lab_sign lab_serve(int witness);
/* The processes that have the lab's mark as an argument, and the probe as their program. */
size_t lab_find_marked(const struct lab *lab, pid_t *pids, size_t most);
void lab_close(struct lab *lab);

/* lab_projects.c: plants the projects, the toolchain, and the caller's git settings. */
int lab_plant_projects(const struct lab *lab);

/* lab_states.c. Each run of a command has a state folder of its own in the lab, so all that is in
 * it is that run's. This also sets CORDON_STATE to it. */
int lab_open_state(const struct lab *lab, const char *name, struct state *state);
/* Ends the jobs that are still there after `wait_ms`, and returns how many those are. */
size_t lab_end_jobs(const struct state *state, uint64_t wait_ms);

/* seal.c: enters new network, mount and IPC namespaces, in which the stand-ins resolve and connect.
 */
int lab_seal(struct lab *lab, const struct plan *plan, struct error *err);
