/* What a job may ask of a registry. Any thread may call these. */
#pragma once

#include "supervisor/network/protocol.h"
#include "supervisor/network/rules.h"

/* Reading only, and only packages within the rule's bounds, which this counts. -1 if it objects. */
int registry_judge(struct rule *rule, const char *method, const char *target,
                   struct objection *objection);
/* Counts bytes that came from the registry. -1 once they pass `max_bytes`. */
int registry_charge(struct rule *rule, uint64_t bytes, struct objection *objection);
