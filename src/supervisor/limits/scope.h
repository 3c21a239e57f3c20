/* A cgroup that systemd delegates, shared by all jobs that start from one cgroup.
 *
 *     cordon_KEY_PID.scope/keeper          cordon-scope, which keeps the scope from ending
 *     cordon_KEY_PID.scope/jobs            the caps that bind the caller
 *     cordon_KEY_PID.scope/jobs/cordon-ID
 *
 * KEY in the runtime folder is a link to the scope. The holder locks `keeper` while it serves.
 * Supervisors share a lock on `jobs`, and the holder leaves only when it can lock that alone. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

/* The cgroup of cordon-scope. One that an earlier release started may still be serving. */
#define SCOPE_HOLDER "keeper"

#define SCOPE_TIMEOUT_MS 15000
/* cordon-scope gets the link's path as its argument, and these descriptors. */
#define SCOPE_REPORT_FD 3 /* it closes this when ready, after writing why if it is not */
#define SCOPE_START_LOCK_FD 4

struct scope {
    char *link, *jobs;
    int hold_fd;
};

/* Whether this user's service manager is running. */
bool scope_offered(void);
/* Whether that manager started `unit` on request, as for systemd-run, with Delegate=yes. */
bool scope_unit_delegates(const char *unit);
/* Finds or starts the scope for `own`, the folder of the caller's cgroup, and keeps it alive. */
int scope_hold(struct scope *scope, const char *own, struct error *err);
/* Has systemd move a child of this process into the cgroup `name` of `jobs`. */
int scope_attach(const struct scope *scope, const char *name, pid_t pid, struct error *err);
void scope_release(struct scope *scope);

/* For both sides. The caller frees the path. */
RETURNS_MEMORY char *scope_manager_socket(void);
/* The holder listens here for a cgroup's name with a pidfd, and answers with a string: empty, or
 * what went wrong. */
struct sockaddr_un scope_holder_address(const char *link);
