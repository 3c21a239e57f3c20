/* What installs, builds and tests usually leave in a project. */
#pragma once

#include <stddef.h>

#include "supervisor/plan/finding.h"
#include "supervisor/plan/project.h"

/* If the path lies in a folder that a tool fills, such as node_modules, the length of that folder's
 * path; else 0. */
size_t generated_folder_length(const char *path);
/* Whether it lies among installed packages. */
bool is_in_packages(const char *path);
/* Whether a project is expected to have this kind of finding at this path. */
bool finding_is_usual(enum finding_kind kind, const char *path);
/* Whether a link's target is a program that the project's job was shown read-only. It looks at the
 * host's files. `project` may be NULL. */
bool is_shown_program(const struct project *project, const char *target);
