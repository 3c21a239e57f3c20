/* A judged audit, for programs and for people. Callers own what is returned. */
#pragma once

#include <jansson.h>

#include "judges/audit/audit.h"

/* cordon.audit/1 */
json_t *audit_json(const struct audit *audit);
/* SARIF 2.1.0 */
json_t *audit_sarif(const struct audit *audit);
/* "CONTAINER: MESSAGE" */
RETURNS_MEMORY char *audit_finding_line(const struct audit_finding *finding);
/* "not a meaningful sandbox (2 critical, 1 low)" */
RETURNS_MEMORY char *audit_summary(const struct audit *audit);
