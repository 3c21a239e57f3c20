/* The profile that is nearest to an audited container. */
#pragma once

#include "judges/audit/audit.h"

struct suggestion {
    char *profile;          /* YAML, which opens with what was dropped */
    struct strings dropped; /* each with the reason, or with what to do */
};

/* Fills a zeroed suggestion, to be freed after a failure too. `name` is a container's, or NULL for
 * the first. Each grant is tried as `profile check` would try it here, so this looks at the paths
 * that the container mounts. */
int audit_suggest(const struct audit *audit, const char *name, struct suggestion *suggestion,
                  struct error *err);
void suggestion_free(struct suggestion *suggestion);
