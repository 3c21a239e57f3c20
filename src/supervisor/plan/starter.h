/* How the starter profile begins each text that its author must replace. */
#pragma once

#include "supervisor/plan/plan.h"

#define STARTER_MARK "EDIT: "

/* A sentence that names every text that still has the mark, for the caller to free; or NULL. */
char *starter_unedited(const struct threat *threat);
