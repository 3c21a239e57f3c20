/* Giving up capabilities, for good. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* For a child in a new user namespace: keeps its capabilities there across the next exec. It
 * allocates nothing. A writable overlay needs two more, since the kernel works in it with the
 * rights of whoever mounted it. -1 with errno set on failure. */
int privileges_keep_for_exec(bool for_overlay);

/* Enters a new user namespace, and those of `more_flags`, in which this process's user and group
 * have the number `id`. -1 with errno set on failure. */
int privileges_enter_as(unsigned id, int more_flags);

/* Empties every set of capabilities that this process may empty, sets no_new_privs, bars ptrace
 * and /proc from its memory, and checks all of that. */
int privileges_drop(struct error *err);
