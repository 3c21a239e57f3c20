/* A job's cgroups, on v1, v2 and hybrid hosts: make, join, read, remove. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/mounts.h"
#include "base/verdict.h"
#include "supervisor/plan/limit.h"

#define CGROUP_MOST_HIERARCHIES 4

struct cgroups;

struct cgroup_usage {
    uint64_t cpu_ms, peak_memory, anonymous_memory;
    uint64_t memory_kills; /* processes that were killed at the job's own limit */
    bool cpu_known, peak_known;
    bool hit[LIMIT_COUNT]; /* pids: a fork failed; cpus: throttled */
};

/* Decides where the cgroups of job `id` go, and makes none of them. On a host that offers none,
 * the result enforces nothing, and says why. NULL on error. Free it with cgroups_free(). */
struct cgroups *cgroups_locate(const char *id, const struct mount_table *mounts, struct error *err);
/* The absolute paths that cgroups_create() makes, for cgroups_reap() after a crash. */
const struct strings *cgroups_paths(const struct cgroups *groups);
/* "cgroup-v1" or "cgroup-v2" for memory, pids, cpus and cpu_time; NULL if no cgroup enforces it. */
const char *cgroups_enforcer(const struct cgroups *groups, enum limit limit);
/* Why one of those four has no cgroup, and the fix, in a few words each. NULL if all have. */
const char *cgroups_shortfall(const struct cgroups *groups, const char **fix);

/* Makes the cgroups and sets the limits, with room for init beside the job's `pids`. At the
 * memory limit the kernel kills the largest process, and with `kills_all`, on v2, the rest too. */
int cgroups_create(struct cgroups *groups, const struct limits *limits, bool kills_all,
                   struct error *err);

/* Init joins in one of three ways, and the caller tries all three in this order.
 * 1. It is born there: if this is true, create first and clone into cgroups_clone_fd(). */
bool cgroups_join_by_clone(const struct cgroups *groups);
int cgroups_clone_fd(const struct cgroups *groups);
/* 2. It is moved by systemd, where this user may not do that. Otherwise this does nothing. */
int cgroups_attach(struct cgroups *groups, pid_t init, struct error *err);
/* 3. It writes "0" to each of these `tasks` files of v1. Returns how many; the caller closes. */
int cgroups_open_tasks(const struct cgroups *groups, int fds[CGROUP_MOST_HIERARCHIES],
                       struct error *err);

/* What is needed while the job runs: CPU time, memory in use, and the kills at its limit. */
int cgroups_sample(const struct cgroups *groups, struct cgroup_usage *usage, struct error *err);
/* All of the usage, once the job has ended. */
int cgroups_measure(const struct cgroups *groups, struct cgroup_usage *usage, struct error *err);

/* Only v2 can. Freezing returns once no process runs. */
bool cgroups_can_freeze(const struct cgroups *groups);
int cgroups_freeze(const struct cgroups *groups, bool frozen, struct error *err);

/* Kills what is left in them, removes them, and looks again. */
struct observation cgroups_destroy(struct cgroups *groups);
/* The same for a job whose supervisor died. A path that is not job `id`'s cgroup is left alone. */
struct observation cgroups_reap(const char *id, const struct strings *paths);
void cgroups_free(struct cgroups *groups);
