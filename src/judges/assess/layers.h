/* Where each symptom most likely lies, and the checks of `verify` that decide it. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

#define SUSPECT_COUNT 5

struct suspect {
    const char *symptom;
    const char *layer;      /* as `verify` names it */
    const char *audit_rule; /* that finds this fault in a configuration, or NULL */
    const char *checks;     /* all of the layer's, each between spaces */
};

extern const struct suspect suspects[SUSPECT_COUNT];

/* By its symptom, its layer, its audit rule or one of its checks. NULL for any other name. */
const struct suspect *suspect_named(const char *name);
void suspect_checks(const struct suspect *suspect, struct strings *ids);
