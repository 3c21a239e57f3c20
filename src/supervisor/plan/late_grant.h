/* A public host for a job that runs already. */
#pragma once

#include "supervisor/plan/plan.h"

/* Makes a plan of that one grant, judged as --allow-host is, by the host policy too. Free the plan
 * after a failure as well. */
int late_grant_plan(const char *word, struct plan *plan, struct error *err);
