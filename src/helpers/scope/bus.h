/* What cordon-scope asks of systemd. No other program links this, or sd-bus. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct sd_bus;

/* Has this user's service manager start the delegated scope `unit` around this process. */
int bus_start_scope(const char *unit, struct error *err);
/* Has the system's manager move `pid` to `folder`, a cgroup inside this user's manager. The
 * connection is made at the first call, and kept in `bus`. */
int bus_attach(struct sd_bus **bus, const char *folder, pid_t pid, struct error *err);
