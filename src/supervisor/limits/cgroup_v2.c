/* The limits and counters of cgroup v2. */
#include <errno.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "supervisor/limits/cgroup_parts.h"
#include "supervisor/limits/signal_freeze.h"

static int forbid_swap(const struct cgroup *group, struct error *err)
{
    if (cgroup_set(group, "memory.swap.max", 0, err) == 0)
        return 0;
    if (err->number != ENOENT)
        return -1;
    struct sysinfo machine;
    if (sysinfo(&machine) == 0 && machine.totalswap == 0)
        return 0;
    return error_set(err, "this kernel does not count swap, so a job could pass its memory limit; "
                          "boot with swapaccount=1, or set CORDON_CGROUP=none");
}

static int cap_memory(const struct cgroup *group, uint64_t bytes, struct error *err)
{
    return cgroup_set(group, "memory.max", bytes, err) < 0 ? -1 : forbid_swap(group, err);
}

static int cap_cpus(const struct cgroup *group, uint64_t quota_us, struct error *err)
{
    return cgroup_set(group, "cpu.max", quota_us, err);
}

static int read_cpu_ms(const struct cgroup *group, uint64_t *cpu_ms, struct error *err)
{
    struct cgroup_page counters;
    if (cgroup_get(group, "cpu.stat", &counters, err) < 0)
        return -1;
    *cpu_ms = cgroup_field(counters.text, "usage_usec") / 1000;
    return 0;
}

static int read_memory_kills(const struct cgroup *group, uint64_t bytes, uint64_t *kills,
                             struct error *err)
{
    (void)bytes;
    struct cgroup_page events;
    if (cgroup_get(group, "memory.events", &events, err) < 0)
        return -1;
    /* "oom" counts in the cgroup whose cap was met, and "oom_kill" in the victim's. */
    *kills = cgroup_field(events.text, "oom") ? cgroup_field(events.text, "oom_kill") : 0;
    return 0;
}

/* From Linux 5.19. */
static bool read_peak(const struct cgroup *group, uint64_t *bytes)
{
    return read_number(group->fd, "memory.peak", bytes) == 0;
}

bool cgroups_can_freeze(const struct cgroups *groups)
{
    return groups->version == &cgroup_v2 && groups->count;
}

int cgroups_freeze(const struct cgroups *groups, bool frozen, struct error *err)
{
    const struct cgroup *group = &groups->members[0];
    struct cgroup_page events;
    if (cgroup_set(group, "cgroup.freeze", frozen, err) < 0)
        return -1;
    for (unsigned waited = 0; frozen; waited++) {
        if (cgroup_get(group, "cgroup.events", &events, err) < 0)
            return -1;
        if (cgroup_field(events.text, "frozen"))
            break;
        if (waited == FREEZE_PATIENCE_MS)
            return error_set(err, "cgroup %s does not freeze", group->path);
        sleep_ms(1);
    }
    return 0;
}

const struct cgroup_version cgroup_v2 = {
    .name = "cgroup-v2",
    .anonymous_field = "anon",
    .cap_memory = cap_memory,
    .cap_cpus = cap_cpus,
    .read_cpu_ms = read_cpu_ms,
    .read_memory_kills = read_memory_kills,
    .read_peak = read_peak,
};
