/* The gVisor boundary: runsc shows the job the outer sandbox's files, through a kernel of its own.
 */
#pragma once

#include "supervisor/boundary/guest/engine.h"

extern const struct engine gvisor_engine;

/* For doctor: what a job would run on. The caller frees; NULL if something is missing. */
char *gvisor_survey(struct error *err);
