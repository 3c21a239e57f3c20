#include "base/host/cgroup_caps.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/path.h"
#include "base/units.h"

static bool read_setting(const char *folder, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = path_join(folder, name);
    return read_file(AT_FDCWD, path, 4096, text) == 0;
}

/* On v1, a quota of -1 is none, and its period is in a file of its own. */
static uint64_t cap_in(const char *folder, const char *controller, bool v1)
{
    bool is_cpu = strcmp(controller, "cpu") == 0;
    AUTO_BUFFER struct buffer text = { 0 };
    const char *name = strcmp(controller, "pids") == 0 ? "pids.max"
                       : !is_cpu ? (v1 ? "memory.limit_in_bytes" : "memory.max")
                                 : (v1 ? "cpu.cfs_quota_us" : "cpu.max");
    if (!read_setting(folder, name, &text) || *buffer_text(&text) == '-')
        return CGROUP_NO_CAP;
    if (is_cpu && v1 && text.size) {
        text.data[text.size - 1] = ' ';
        read_setting(folder, "cpu.cfs_period_us", &text);
    }
    uint64_t cap = cgroup_cap(buffer_text(&text));
    return is_cpu && cap != CGROUP_NO_CAP ? cap * 1000 / CGROUP_PERIOD_US : cap;
}

uint64_t cgroup_tightest_cap(pid_t pid, const char *controller)
{
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    AUTO_BUFFER struct buffer membership = { 0 };
    AUTO_FREE char *path = xformat("/proc/%d/cgroup", pid);
    struct error unread;
    if (mount_table_read(&mounts, &unread) < 0 || read_file(AT_FDCWD, path, MIB, &membership) < 0)
        return CGROUP_NO_CAP;
    bool v1 = cgroup_mounted(&mounts, controller);
    AUTO_FREE char *folder = cgroup_folder(&mounts, membership.data, v1 ? controller : NULL);
    uint64_t tightest = CGROUP_NO_CAP;
    for (char *slash; folder && (slash = strrchr(folder, '/')); *slash = '\0')
        tightest = MIN(tightest, cap_in(folder, controller, v1));
    return tightest;
}

uint64_t cpus_usable(void)
{
    cpu_set_t set;
    uint64_t count = sched_getaffinity(0, sizeof(set), &set) == 0 ? (uint64_t)CPU_COUNT(&set) : 1;
    uint64_t quota = cgroup_tightest_cap(getpid(), "cpu");
    return MAX((MIN(count * 1000, quota) + 500) / 1000, 1);
}
