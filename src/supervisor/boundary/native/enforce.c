/* Which mechanism holds each limit, and reading what the job has used. */
#include <sys/param.h>
#include <sys/time.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "base/tree.h"
#include "supervisor/boundary/native/native.h"
#include "supervisor/limits/watchdog.h"

#define SAMPLE_CGROUPS_MS 50
#define SAMPLE_WATCHDOG_MS 20
/* The runner, which starts nothing unasked. */
#define IDLE_SESSION_TASKS 1

static const struct {
    enum limit limit;
    const char *fallback;
} cgroup_limits[] = {
    { LIMIT_MEMORY, "watchdog" },
    { LIMIT_CPU_TIME, "watchdog" },
    { LIMIT_PIDS, "rlimit" },
    { LIMIT_CPUS, "affinity" },
};

static const uint64_t *limits_of(const struct native *native)
{
    return native->boundary.order.plan->limits.of;
}

static bool has_cgroup(const struct native *native, enum limit limit)
{
    return cgroups_enforcer(native->cgroups, limit) != NULL;
}

static void choose_for_cgroup_limits(struct native *native)
{
    struct boundary_facts *facts = &native->boundary.facts;
    AUTO_BUFFER struct buffer weaker = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cgroup_limits); i++) {
        enum limit limit = cgroup_limits[i].limit;
        facts->enforced_by[limit] = cgroups_enforcer(native->cgroups, limit);
        if (facts->enforced_by[limit])
            continue;
        facts->enforced_by[limit] = cgroup_limits[i].fallback;
        buffer_format(&weaker, "%s%s (%s)", weaker.size ? ", " : "", limit_kinds[limit].key,
                      cgroup_limits[i].fallback);
    }
    const char *fix, *why = cgroups_shortfall(native->cgroups, &fix);
    if (weaker.size)
        strings_take(&facts->weaknesses,
                     xformat(NO_CGROUP ", as %s, so these limits are weaker: %s; %s", why,
                             weaker.data, fix));
    else if (why)
        strings_take(&facts->weaknesses, xformat("%s; %s", why, fix));
}

/* A core limit of 1 stops a dump to a pipe, but a caller's hard limit of 0 cannot be raised. */
static void check_core_dumps(struct boundary_facts *facts)
{
    char first = 0;
    struct rlimit core = { 0 };
    AUTO_CLOSE int fd = open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, &first, 1) != 1)
        return;
    if (first == '|' && (getrlimit(RLIMIT_CORE, &core) < 0 || !core.rlim_max))
        strings_add(&facts->weaknesses, "a crashing job's memory may reach this machine's core "
                                        "dump handler; raise your hard core limit above 0");
    if (first == '@')
        strings_add(&facts->weaknesses, "a crashing job's memory may reach this machine's core "
                                        "dump socket; set kernel.core_pattern to a file or a pipe");
}

void native_choose_enforcers(struct native *native)
{
    struct boundary_facts *facts = &native->boundary.facts;
    choose_for_cgroup_limits(native);
    check_core_dumps(facts);
    facts->enforced_by[LIMIT_DISK] = facts->enforced_by[LIMIT_INODES] = "tmpfs";
    if (native->boundary.order.plan->scratch == SCRATCH_DISK) {
        facts->enforced_by[LIMIT_DISK] = facts->enforced_by[LIMIT_INODES] = "watchdog";
        strings_add(&facts->weaknesses, WATCHED_DISK);
    }
    if (native->boundary.order.plan->cache_size)
        strings_add(&facts->weaknesses, WATCHED_CACHE);
    facts->enforced_by[LIMIT_FILE_SIZE] =
        plan_caps_file_size(native->boundary.order.plan) ? "rlimit" : "tmpfs";
    native->boundary.sample_every_ms =
        has_cgroup(native, LIMIT_MEMORY) ? SAMPLE_CGROUPS_MS : SAMPLE_WATCHDOG_MS;
}

static void feed_rlimit(struct native *native, unsigned resource, uint64_t value)
{
    feed_step(&native->boundary.feed, (struct step_header){ STEP_RLIMIT, resource, value, 0, 0 },
              NULL, NULL);
}

void native_feed_limits(struct native *native)
{
    const uint64_t *limits = limits_of(native);
    feed_rlimit(native, RLIMIT_CORE, 1);
    /* An engine keeps the guest's memory in a file. The guest holds the job to this limit. */
    if (!native->boundary.order.hosting && plan_caps_file_size(native->boundary.order.plan))
        feed_rlimit(native, RLIMIT_FSIZE, limits[LIMIT_FILE_SIZE]);
    if (!has_cgroup(native, LIMIT_PIDS))
        feed_rlimit(native, RLIMIT_NPROC, limits[LIMIT_PIDS] + 1);
    if (!has_cgroup(native, LIMIT_CPU_TIME))
        feed_rlimit(native, RLIMIT_CPU, howmany(limits[LIMIT_CPU_TIME], 1000) + 1);
    if (!has_cgroup(native, LIMIT_CPUS))
        feed_text(&native->boundary.feed, STEP_PIN, NULL, NULL);
}

/* Returns the bytes that the job's files take. */
static uint64_t sample_scratch(struct native *native)
{
    struct statfs scratch;
    if (fstatfs(native->scratch_fd, &scratch) < 0)
        return 0;
    native->boundary.usage.hit[LIMIT_DISK] |= scratch.f_bavail == 0;
    native->boundary.usage.hit[LIMIT_INODES] |= scratch.f_ffree == 0;
    return (scratch.f_blocks - scratch.f_bfree) * (uint64_t)scratch.f_bsize;
}

static void note_cpu(struct native *native, uint64_t cpu_ms)
{
    struct boundary_usage *usage = &native->boundary.usage;
    usage->cpu_ms = MAX(usage->cpu_ms, cpu_ms - MIN(cpu_ms, native->cpu_before_ms));
}

static void note_cgroups(struct native *native, const struct cgroup_usage *seen)
{
    struct boundary_usage *usage = &native->boundary.usage;
    if (seen->cpu_known)
        note_cpu(native, seen->cpu_ms);
    if (seen->peak_known)
        usage->peak_memory = MAX(usage->peak_memory, seen->peak_memory);
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        usage->hit[limit] |= seen->hit[limit];
    if (native->boundary.order.plan->for_session)
        usage->memory_kills = MAX(usage->memory_kills, seen->memory_kills);
    else
        usage->hit[LIMIT_MEMORY] |= seen->memory_kills > 0;
}

static void hold_to_memory_limit(struct native *native, struct watchdog_sample *seen)
{
    struct boundary_usage *usage = &native->boundary.usage;
    uint64_t memory = limits_of(native)[LIMIT_MEMORY];
    usage->peak_memory = MAX(usage->peak_memory, seen->memory);
    native->view.memory_in_use = seen->memory;
    if (seen->memory <= memory)
        return;
    uint64_t kills = native->boundary.order.plan->for_session
                         ? watchdog_kill_largest(native->proc_fd, seen, seen->memory - memory)
                         : 0;
    usage->memory_kills += kills;
    usage->hit[LIMIT_MEMORY] |= !kills;
}

static int sample_by_watchdog(struct native *native, uint64_t files, struct error *err)
{
    struct boundary_usage *usage = &native->boundary.usage;
    uint64_t memory = limits_of(native)[LIMIT_MEMORY];
    struct watchdog_sample seen;
    struct watchdog_view view = { native->proc_fd, native->segments_fd, files };
    if (watchdog_sample(&view, memory, &seen, err) < 0) {
        free(seen.processes.items);
        return -1;
    }
    if (!has_cgroup(native, LIMIT_CPU_TIME))
        note_cpu(native, seen.cpu_ms);
    if (!has_cgroup(native, LIMIT_MEMORY))
        hold_to_memory_limit(native, &seen);
    if (!has_cgroup(native, LIMIT_PIDS))
        usage->hit[LIMIT_PIDS] |= seen.tasks > 1 && seen.tasks >= limits_of(native)[LIMIT_PIDS];
    usage->is_quiet = seen.tasks <= IDLE_SESSION_TASKS;
    free(seen.processes.items);
    return 0;
}

int native_sample(struct boundary *boundary, struct error *err)
{
    struct native *native = native_of(boundary);
    struct cgroup_usage seen = { 0 };
    if (cgroups_sample(native->cgroups, &seen, err) < 0 || native_sample_disk(native, err) < 0)
        return -1;
    uint64_t cpu_before = boundary->usage.cpu_ms;
    note_cgroups(native, &seen);
    boundary->usage.is_quiet = boundary->usage.cpu_ms == cpu_before;
    uint64_t files = sample_scratch(native);
    native->view.memory_in_use = seen.anonymous_memory + files;
    bool needs_watchdog = !has_cgroup(native, LIMIT_MEMORY) ||
                          !has_cgroup(native, LIMIT_CPU_TIME) || !has_cgroup(native, LIMIT_PIDS);
    if (needs_watchdog && sample_by_watchdog(native, files, err) < 0)
        return -1;
    boundary->usage.is_quiet &= native->disk_fd < 0;
    boundary->usage.memory = native->view.memory_in_use;
    boundary->usage.files = files + native->disk_watch.used.bytes;
    native_refresh_view(native, files);
    return 0;
}

static enum tree_step find_full_file(void *context, const struct tree_entry *entry,
                                     struct error *err)
{
    (void)err;
    struct native *native = context;
    if (!S_ISREG(entry->status.st_mode) ||
        (uint64_t)entry->status.st_size != limits_of(native)[LIMIT_FILE_SIZE])
        return TREE_ENTER;
    native->boundary.usage.hit[LIMIT_FILE_SIZE] = true;
    return TREE_STOP;
}

void native_measure(struct native *native, const struct rusage *reaped)
{
    struct boundary_usage *usage = &native->boundary.usage;
    struct cgroup_usage seen = { 0 };
    struct error ignored;
    if (native->cgroups_made && cgroups_measure(native->cgroups, &seen, &ignored) == 0)
        note_cgroups(native, &seen);
    struct error why = { 0 };
    usage->disk_ran_out = native_sample_disk(native, &why) < 0 && why.code != ERROR_LIMIT;
    struct timeval spent;
    timeradd(&reaped->ru_utime, &reaped->ru_stime, &spent);
    if (!seen.cpu_known)
        note_cpu(native, (uint64_t)spent.tv_sec * 1000 + (uint64_t)spent.tv_usec / 1000);
    uint64_t files = native->scratch_fd < 0 ? 0 : sample_scratch(native);
    if (!seen.peak_known)
        usage->peak_memory =
            MAX(usage->peak_memory, MAX((uint64_t)reaped->ru_maxrss * 1024, files));
    /* The kernel keeps no count of EFBIG, but a file that met it has exactly the limit's size. */
    if (plan_caps_file_size(native->boundary.order.plan) &&
        files >= limits_of(native)[LIMIT_FILE_SIZE])
        tree_walk(native->scratch_fd, find_full_file, native, &ignored);
    if (native->disk_fd >= 0 && limits_of(native)[LIMIT_FILE_SIZE] < limits_of(native)[LIMIT_DISK])
        tree_walk(native->disk_fd, find_full_file, native, &ignored);
}
