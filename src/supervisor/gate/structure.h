/* The findings that a name, a type and a mode give. No side effects. */
#pragma once

#include "supervisor/gate/output.h"

/* If the path has a control or bidi character, the detail for its finding; else NULL. */
const char *name_deceit(const char *path);
/* Whether a link at `path` could lead above the top of the tree, whatever the tree holds. */
bool link_may_escape(const char *path, const char *target);

void judge_structure(struct output *output, const struct output_rules *rules);
