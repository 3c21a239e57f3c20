/* Telling the user of controls that are weaker than asked. Most are facts of the machine, so each
 * is said once, and again when it changes or matters. The record always has them in full. */
#pragma once

#include "supervisor/job/job.h"

/* Before the job starts. Under --strict, a weakness is an error. */
int job_tell_weaknesses(struct job *job, struct error *err);
/* After it: says that there was no cgroup, if the job met a limit that one would have held. */
void job_retell_weaknesses(const struct job *job);
