/* Empties and removes a job's cgroups, and looks again. */
#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "supervisor/limits/cgroup_parts.h"

#define EMPTY_WITHIN_MS 10000
#define LONGEST_PAUSE_US 20000

/* The number may have passed to another process since it was listed, so the pidfd comes first and
 * membership is read after it. */
static void kill_member(const char *number, const char *name)
{
    AUTO_CLOSE int pidfd = process_open((pid_t)strtol(number, NULL, 10));
    struct error ignored;
    AUTO_FREE char *membership = pidfd < 0 ? NULL : cgroup_membership(number, &ignored);
    AUTO_FREE char *line_end = xformat("/%s\n", name);
    if (membership && strstr(membership, line_end))
        process_signal(pidfd, SIGKILL);
}

static void kill_members(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUFFER struct buffer members = { 0 };
    /* v1 has no cgroup.kill. */
    if (fd < 0 || write_setting(fd, "cgroup.kill", "1") == 0 ||
        read_file(fd, "cgroup.procs", 64 * MIB, &members) < 0)
        return;
    for (char *rest = members.data, *line; (line = strsep(&rest, "\n")) && *line;)
        kill_member(line, path_name(path));
}

/* Only an empty cgroup can be removed, so its absence shows that no process was left in it. */
static struct observation remove_cgroup(const char *path)
{
    uint64_t deadline = clock_steady_ms() + EMPTY_WITHIN_MS;
    for (unsigned pause_us = 50; rmdir(path) < 0 && errno != ENOENT;) {
        if (errno != EBUSY || clock_steady_ms() > deadline)
            return observe(VERDICT_FAIL, "cannot remove %s: %s", path, strerror(errno));
        kill_members(path);
        usleep(pause_us);
        pause_us = pause_us < LONGEST_PAUSE_US ? pause_us * 2 : pause_us;
    }
    if (access(path, F_OK) == 0)
        return observe(VERDICT_FAIL, "%s is still there", path);
    if (errno != ENOENT)
        return observe(VERDICT_UNKNOWN, "cannot look for %s: %s", path, strerror(errno));
    return (struct observation){ .verdict = VERDICT_PASS };
}

static struct observation all_gone(size_t count)
{
    if (count == 0)
        return observe(VERDICT_PASS, "no cgroup was made");
    return observe(VERDICT_PASS, "%zu cgroup%s removed, and not found again", count, plural(count));
}

static void keep_worst(struct observation *whole, struct observation part)
{
    if (verdict_worst(whole->verdict, part.verdict) != whole->verdict)
        *whole = part;
}

struct observation cgroups_destroy(struct cgroups *groups)
{
    struct observation whole = { .verdict = VERDICT_PASS };
    size_t made = 0;
    for (size_t i = 0; i < groups->count; i++) {
        if (groups->members[i].fd < 0)
            continue;
        made++;
        close_fd(&groups->members[i].fd);
        keep_worst(&whole, remove_cgroup(groups->members[i].path));
    }
    struct error err;
    if (whole.verdict == VERDICT_PASS && cgroups_restore_parent(groups, &err) < 0)
        return observe(VERDICT_FAIL, "%s", err.text);
    return whole.verdict == VERDICT_PASS ? all_gone(made) : whole;
}

/* A supervisor that died in its leaf left the parent unable to hold a process. */
static void restore_abandoned_parent(const char *leaf)
{
    AUTO_FREE char *parent = path_parent(leaf);
    AUTO_CLOSE int fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct cgroup_page counters;
    if (fd >= 0 && cgroup_read(fd, "cgroup.stat", &counters) == 0 &&
        cgroup_field(counters.text, "nr_descendants") == 0)
        cgroup_withdraw_controllers(fd);
}

static bool is_cgroup(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

static struct observation reap_path(const char *id, const char *path)
{
    AUTO_FREE char *name = xformat(CGROUP_PREFIX "%s", id);
    AUTO_FREE char *leaf_name = xformat("%s" CGROUP_LEAF_SUFFIX, name);
    bool is_leaf = strcmp(path_name(path), leaf_name) == 0;
    if (*path != '/' || (!is_leaf && strcmp(path_name(path), name) != 0))
        return observe(VERDICT_UNKNOWN, "left %s alone: it is not this job's", path);
    AUTO_CLOSE int fd = open_canonical(path, O_PATH | O_DIRECTORY);
    if (fd < 0 && errno == ENOENT)
        return (struct observation){ .verdict = VERDICT_PASS };
    if (fd < 0 || !is_cgroup(fd))
        return observe(VERDICT_UNKNOWN, "left %s alone: it is not a cgroup", path);
    struct observation removal = remove_cgroup(path);
    if (is_leaf)
        restore_abandoned_parent(path);
    return removal;
}

struct observation cgroups_reap(const char *id, const struct strings *paths)
{
    struct observation whole = all_gone(paths->count);
    for (size_t i = 0; i < paths->count; i++)
        keep_worst(&whole, reap_path(id, paths->items[i]));
    return whole;
}
