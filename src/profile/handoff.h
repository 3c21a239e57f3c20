/* The profile's `handoff` map: what only its author knows. It grants nothing. */
#pragma once

#include "formats/tree.h"
#include "profile/plan.h"

int handoff_read(const struct node *root, struct handoff *handoff, struct error *err);
void handoff_free(struct handoff *handoff);
