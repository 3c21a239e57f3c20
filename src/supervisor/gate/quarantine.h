/* What did not leave waits as a change set, so that its job need not run again. */
#pragma once

#include "supervisor/gate/gate.h"

/* Keeps the outputs and removals that are held. It fails if one of them is lost. */
int quarantine_keep(const struct gate_order *order, struct gate_result *result, struct error *err);

/* Lists what waits in an open set as outputs, and points the order at their bytes. Only what the
 * rules want, and `exclude` does not match, is listed. */
void quarantine_list(const struct change_set *set, const struct strings *exclude,
                     struct gate_order *order, struct gate_result *result);
/* Forgets what has now been released. */
int quarantine_update(struct change_set *set, struct gate_result *result, struct error *err);
