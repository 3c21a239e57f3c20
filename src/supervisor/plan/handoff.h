/* The profile's `handoff` map: what only its author knows. It grants nothing. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/plan.h"

int handoff_read(const struct node *root, struct handoff *handoff, struct error *err);
void handoff_free(struct handoff *handoff);
