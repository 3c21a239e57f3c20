/* A probe that waits, so that verify can ask this machine's kernel about it. */
#include <string.h>

#include "base/fd.h"
#include "base/host/cgroup_caps.h"
#include "base/job_names.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

/* The engine is the only child of cordon-bridge. Returns 0 if there is none. */
static pid_t find_engine_below(pid_t pid)
{
    AUTO_FREE char *list = xformat("/proc/%d/task/%d/children", pid, pid),
                   *words = xformat("/proc/%d/cmdline", pid);
    AUTO_BUFFER struct buffer children = { 0 }, command = { 0 };
    if (read_file(AT_FDCWD, list, MIB, &children) < 0 || !children.size ||
        read_file(AT_FDCWD, words, MIB, &command) < 0)
        return 0;
    bool is_bridge = strcmp(buffer_text(&command), BRIDGE_PROGRAM) == 0;
    char *rest = children.data;
    pid_t found = 0;
    for (pid_t child; !found && (child = (pid_t)strtol(rest, &rest, 10));)
        found = is_bridge ? child : find_engine_below(child);
    return found;
}

pid_t check_hold(const struct check_run *run, bool bare, const struct limits *limits,
                 struct probe_run *probed)
{
    pid_t pid = 0;
    check_start(run, bare, "hold {mark}", limits, probed);
    if (!probe_run_await_answer(probed, PROBE_LONGEST_SECONDS * 1000))
        return 0;
    if (!bare && check_has_engine(run))
        return find_engine_below(probed->pid);
    return lab_find_marked(run->lab, &pid, 1) ? pid : 0;
}

void check_not_found(const struct check_run *run, const struct probe_run *probed)
{
    if (run->offers->own_kernel && probed->answer)
        check_dismiss(run, "the job has a kernel of its own, so this one has no process of it");
    else
        check_decide(run, VERDICT_UNKNOWN, "probe",
                     "the probe was not found among this machine's processes: %s", probed->said);
}

uint64_t held_cgroup_cap(pid_t pid, enum limit limit)
{
    return cgroup_tightest_cap(pid, limit == LIMIT_CPUS ? "cpu" : limit_kinds[limit].key);
}
