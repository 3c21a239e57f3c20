/* What the kernel writes about cgroups, understood as text alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/mounts.h"

#define CGROUP_PERIOD_US 100000
#define CGROUP_NO_CAP UINT64_MAX

/* The number on the line "KEY NUMBER"; 0 if there is no such line. */
uint64_t cgroup_field(const char *text, const char *key);
/* Reads "max" or a number, and "QUOTA PERIOD" as the quota for CGROUP_PERIOD_US. */
uint64_t cgroup_cap(const char *text);

/* In these two, `controller` names a hierarchy of v1, and NULL names v2. */
bool cgroup_mounted(const struct mount_table *mounts, const char *controller);
/* The folder of the cgroup that `membership`, the text of /proc/PID/cgroup, names. NULL if no
 * mount shows it. The caller frees. */
char *cgroup_folder(const struct mount_table *mounts, const char *membership,
                    const char *controller);
/* The deepest folder that holds both. The caller frees. */
RETURNS_MEMORY char *cgroup_common_ancestor(const char *first, const char *second);
