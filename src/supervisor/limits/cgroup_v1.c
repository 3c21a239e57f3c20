/* cgroup v1, alone or on a hybrid host: one cgroup beneath the caller's in each hierarchy. */
#include <errno.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "supervisor/limits/cgroup_parts.h"

/* v1 counts TCP buffers apart from all other memory. They get this fraction of the limit. */
#define TCP_SHARE 8
/* The allocation that triggers a kill is at most eight pages, so peak usage is this near the cap.
 */
#define NEAR_CAP (8 * (uint64_t)getpagesize())

static const struct hierarchy {
    const char *controller;
    enum limit limit;
} hierarchies[CGROUP_MOST_HIERARCHIES] = {
    { "memory", LIMIT_MEMORY },
    { "pids", LIMIT_PIDS },
    { "cpu", LIMIT_CPUS },
    { "cpuacct", LIMIT_CPU_TIME },
};

static void place_in(struct cgroups *groups, const struct hierarchy *hierarchy, const char *own)
{
    const char *name = hierarchy->controller;
    if (!own)
        cgroups_lack(groups, "mount that controller under /sys/fs/cgroup",
                     "no mount shows this process's %s cgroup", name);
    else if (access(own, W_OK | X_OK) == 0)
        groups->enforcing[hierarchy->limit] = cgroups_add(groups, own);
    else if (errno == EROFS)
        cgroups_lack(groups, "mount /sys/fs/cgroup writable", "the %s cgroup is read-only", name);
    else
        cgroups_lack(groups, "run as root, or in cgroups that this user owns",
                     "this user may not write its %s cgroup (v1)", name);
}

void cgroups_place_v1(struct cgroups *groups, const struct mount_table *mounts,
                      const char *membership)
{
    groups->version = &cgroup_v1;
    for (size_t i = 0; i < ARRAY_LEN(hierarchies); i++) {
        AUTO_FREE char *own = cgroup_folder(mounts, membership, hierarchies[i].controller);
        place_in(groups, &hierarchies[i], own);
    }
}

static int set_if_offered(const struct cgroup *group, const char *file, uint64_t value,
                          struct error *err)
{
    if (cgroup_set(group, file, value, err) < 0 && err->number != ENOENT &&
        err->number != EOPNOTSUPP)
        return -1;
    return 0;
}

static int cap_swap(const struct cgroup *group, uint64_t bytes, struct error *err)
{
    if (cgroup_set(group, "memory.memsw.limit_in_bytes", bytes, err) == 0)
        return 0;
    /* Where swap is not counted, this keeps a job at its limit from spilling into it. */
    return err->number == ENOENT ? cgroup_set(group, "memory.swappiness", 0, err) : -1;
}

static int cap_memory(const struct cgroup *group, uint64_t bytes, struct error *err)
{
    if (cgroup_set(group, "memory.limit_in_bytes", bytes, err) < 0 ||
        cap_swap(group, bytes, err) < 0 ||
        set_if_offered(group, "memory.kmem.tcp.limit_in_bytes", bytes / TCP_SHARE, err) < 0)
        return -1;
    /* A parent's oom_kill_disable is inherited, and would freeze the job at its limit. */
    return set_if_offered(group, "memory.oom_control", 0, err);
}

static int cap_cpus(const struct cgroup *group, uint64_t quota_us, struct error *err)
{
    /* EINVAL: an ancestor's quota is tighter, and binds the job already. */
    if (cgroup_set(group, "cpu.cfs_quota_us", quota_us, err) < 0 && err->number != EINVAL)
        return -1;
    return 0;
}

static int read_cpu_ms(const struct cgroup *group, uint64_t *cpu_ms, struct error *err)
{
    uint64_t nanoseconds;
    if (read_number(group->fd, "cpuacct.usage", &nanoseconds) < 0)
        return error_errno(err, "read the CPU time of cgroup %s", group->path);
    *cpu_ms = nanoseconds / 1000000;
    return 0;
}

static bool read_peak(const struct cgroup *group, uint64_t *bytes)
{
    return read_number(group->fd, "memory.memsw.max_usage_in_bytes", bytes) == 0 ||
           read_number(group->fd, "memory.max_usage_in_bytes", bytes) == 0;
}

static int read_memory_kills(const struct cgroup *group, uint64_t bytes, uint64_t *kills,
                             struct error *err)
{
    struct cgroup_page control;
    if (cgroup_get(group, "memory.oom_control", &control, err) < 0)
        return -1;
    /* v1 counts a kill whoever's cap caused it. One that came short of this cap was another's. */
    uint64_t peak;
    *kills = cgroup_field(control.text, "oom_kill");
    if (*kills && read_peak(group, &peak) && peak + NEAR_CAP < bytes)
        *kills = 0;
    return 0;
}

const struct cgroup_version cgroup_v1 = {
    .name = "cgroup-v1",
    .anonymous_field = "rss",
    .cap_memory = cap_memory,
    .cap_cpus = cap_cpus,
    .read_cpu_ms = read_cpu_ms,
    .read_memory_kills = read_memory_kills,
    .read_peak = read_peak,
};
