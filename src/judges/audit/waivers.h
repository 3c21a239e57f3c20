/* Findings that whoever runs the audit accepts, each with its reason. They come from a file of
 * their own, so that no audited file can excuse itself. */
#pragma once

#include "judges/audit/audit.h"

/* For an audit that has been judged: marks the findings, and settles the verdict again. */
int audit_waive(struct audit *audit, const char *path, struct error *err);
