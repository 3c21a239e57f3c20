/* Reads what a job has used, and which of its limits it has met. */
#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "supervisor/limits/cgroup_parts.h"

static int read_counters(const struct cgroups *groups, struct cgroup_usage *usage,
                         struct error *err)
{
    const struct cgroup *clock = groups->enforcing[LIMIT_CPU_TIME];
    const struct cgroup *memory = groups->enforcing[LIMIT_MEMORY];
    if (clock && groups->version->read_cpu_ms(clock, &usage->cpu_ms, err) < 0)
        return -1;
    usage->cpu_known |= clock != NULL;
    if (!memory)
        return 0;
    return groups->version->read_memory_kills(memory, groups->limits.of[LIMIT_MEMORY],
                                              &usage->memory_kills, err);
}

int cgroups_sample(const struct cgroups *groups, struct cgroup_usage *usage, struct error *err)
{
    const struct cgroup *memory = groups->enforcing[LIMIT_MEMORY];
    struct cgroup_page kinds;
    if (memory && cgroup_get(memory, "memory.stat", &kinds, err) < 0)
        return -1;
    if (memory)
        usage->anonymous_memory = cgroup_field(kinds.text, groups->version->anonymous_field);
    return read_counters(groups, usage, err);
}

static int read_pids_hit(const struct cgroup *group, uint64_t pids, bool *hit, struct error *err)
{
    struct cgroup_page events;
    if (cgroup_get(group, "pids.events", &events, err) < 0)
        return -1;
    /* A fork that an outer cap refused counts here too. The peak, from Linux 6.1, tells which. */
    uint64_t peak;
    *hit = cgroup_field(events.text, "max") > 0 &&
           (read_number(group->fd, "pids.peak", &peak) < 0 || peak > pids);
    return 0;
}

static int read_throttled(const struct cgroup *group, bool *hit, struct error *err)
{
    struct cgroup_page counters;
    if (cgroup_get(group, "cpu.stat", &counters, err) < 0)
        return -1;
    *hit = cgroup_field(counters.text, "nr_throttled") > 0;
    return 0;
}

int cgroups_measure(const struct cgroups *groups, struct cgroup_usage *usage, struct error *err)
{
    const struct cgroup *memory = groups->enforcing[LIMIT_MEMORY];
    const struct cgroup *pids = groups->enforcing[LIMIT_PIDS];
    if (read_counters(groups, usage, err) < 0)
        return -1;
    if (memory)
        usage->peak_known = groups->version->read_peak(memory, &usage->peak_memory);
    if (pids &&
        read_pids_hit(pids, groups->limits.of[LIMIT_PIDS], &usage->hit[LIMIT_PIDS], err) < 0)
        return -1;
    if (!groups->has_quota)
        return 0;
    return read_throttled(groups->enforcing[LIMIT_CPUS], &usage->hit[LIMIT_CPUS], err);
}
