/* How a job's workspace goes through the gate. */
#pragma once

#include "supervisor/job/job.h"

/* Before anything is made: opens the destination, and refuses a job whose work could not be kept.
 */
int job_prepare_outputs(struct job *job, struct error *err);
/* Once the inputs are copied: notes what each git index among them stages. */
void job_note_git_indexes(struct job *job);
/* How the workspace would leave for `destination`, which may be NULL. It has no descriptors yet. */
struct gate_order job_make_gate_order(struct job *job, const char *destination);
/* What the gate would take from that source, as a result has it; or NULL. The caller owns it. */
json_t *list_changes(struct gate_order order, struct error *err);
/* For a job that has stopped. */
void job_pass_gate(struct job *job);
/* Tells the lease how the job ended, in case no record can be stored. */
void job_note_end(const struct job *job, bool gate_is_done);
