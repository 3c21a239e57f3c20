/* The variables for a program that cordon runs on the host for a job: a package client, or the
 * command that mints a secret. */
#pragma once

#include "supervisor/plan/plan.h"

/* The caller's, without the ways to code that an earlier job may have left. `destination` may be
 * NULL. The caller frees. */
struct strings host_variables(const struct plan *plan, const char *destination);
