/* The files of one cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct cgroup {
    const char *path;
    int fd; /* -1 until it is made */
};

/* Enough for any file of counters or controllers. */
struct cgroup_page {
    char text[1024];
};

/* Failure is -1 with errno set. */
int cgroup_read(int dir_fd, const char *file, struct cgroup_page *page);
int cgroup_get(const struct cgroup *group, const char *file, struct cgroup_page *page,
               struct error *err);
int cgroup_set(const struct cgroup *group, const char *file, uint64_t value, struct error *err);
int cgroup_open(struct cgroup *group, struct error *err);
int cgroup_make(struct cgroup *group, struct error *err);

/* Reads /proc/PID/cgroup, with "self" for this process. The caller frees; NULL on error. */
char *cgroup_membership(const char *process, struct error *err);
/* On v2: gives the children of `group` whichever of memory, pids and cpu it has itself. */
int cgroup_share_controllers(const struct cgroup *group, struct error *err);
/* Takes them back, so that `dir_fd` can hold processes again. Failure is -1 with errno set. */
int cgroup_withdraw_controllers(int dir_fd);
