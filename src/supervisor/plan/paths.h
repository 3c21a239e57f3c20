/* Resolves and vets the inputs and mounts of a draft, and gives each its place in the job. */
#pragma once

#include "supervisor/plan/plan.h"

/* place_resolve(), after a leading ~ is expanded. */
char *path_settle(const char *given, struct error *err);
int paths_settle(struct plan *plan, const char *state_folder, struct error *err);
