/* What the files behind cgroup.h share. */
#pragma once

#include "supervisor/limits/cgroup.h"
#include "supervisor/limits/cgroup_file.h"
#include "supervisor/limits/scope.h"

#define CGROUP_PREFIX "cordon-"
#define CGROUP_LEAF_SUFFIX ".supervisor"

/* What differs between v1 and v2. Each is called only if the job has the cgroup in question. */
struct cgroup_version {
    const char *name;
    const char *anonymous_field; /* of memory.stat */
    int (*cap_memory)(const struct cgroup *group, uint64_t bytes, struct error *err);
    int (*cap_cpus)(const struct cgroup *group, uint64_t quota_us, struct error *err);
    int (*read_cpu_ms)(const struct cgroup *group, uint64_t *cpu_ms, struct error *err);
    /* How many processes the cgroup's own cap of `bytes` has killed. */
    int (*read_memory_kills)(const struct cgroup *group, uint64_t bytes, uint64_t *kills,
                             struct error *err);
    bool (*read_peak)(const struct cgroup *group, uint64_t *bytes);
};

extern const struct cgroup_version cgroup_v1, cgroup_v2;

struct cgroups {
    char *name;
    const struct cgroup_version *version;
    struct strings paths; /* owns the path of each member, and of the leaf */
    struct cgroup members[CGROUP_MOST_HIERARCHIES];
    size_t count;
    struct cgroup *enforcing[LIMIT_COUNT];
    struct limits limits;
    bool has_quota;
    char *shortfall;
    const char *fix;

    /* The rest is for v2. */
    char *parent_path;
    struct cgroup parent;
    struct cgroup leaf; /* where the supervisor waits, if the parent is its own cgroup */
    struct scope scope;
    bool joins_by_systemd;
};

/* The job's cgroup beneath `parent`, added unless it is there already. */
struct cgroup *cgroups_add(struct cgroups *groups, const char *parent);
/* Notes why a limit has no cgroup. The first cause stays. */
void cgroups_lack(struct cgroups *groups, const char *fix, const char *format, ...)
    PRINTF_LIKE(3, 4);

void cgroups_place_v1(struct cgroups *groups, const struct mount_table *mounts,
                      const char *membership);
/* `own` is the folder of the caller's cgroup. */
void cgroups_place_v2(struct cgroups *groups, const char *own);
int cgroups_place_named(struct cgroups *groups, const char *own, const char *named,
                        struct error *err);

/* Readies the parent on v2 for a child with limits, and undoes what must be undone. */
int cgroups_prepare_parent(struct cgroups *groups, struct error *err);
int cgroups_restore_parent(struct cgroups *groups, struct error *err);
