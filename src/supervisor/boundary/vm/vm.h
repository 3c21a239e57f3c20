/* The VM boundary: a fresh QEMU microvm for each job, with a native sandbox inside it. */
#pragma once

#include "supervisor/boundary/guest/engine.h"

extern const struct engine vm_engine;

/* The outer sandbox has the plan's mounts at /grants/0, /grants/1... */
#define VM_GRANTS "/grants"

/* What a job would run on, or NULL with what is missing and how to get it. It builds and boots
 * nothing. The caller frees. */
char *vm_survey(struct error *err);
