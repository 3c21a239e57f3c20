/* The caps that a process's cgroups, and those above them, put on it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The tightest of "memory", "pids" or "cpu", which is in thousandths; or CGROUP_NO_CAP. */
uint64_t cgroup_tightest_cap(pid_t pid, const char *controller);
/* How many CPUs this process and its children can keep busy, and at least one. */
uint64_t cpus_usable(void);
