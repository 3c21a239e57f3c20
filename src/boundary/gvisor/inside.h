/* The inner boundary on gVisor's kernel, as cordon-guest drives it. runsc has built the job's files
 * already, so it only confines and watches a process. It has no traces, destroy, free or reap: all
 * of it ends with the outer sandbox. SIGCHLD and SIGALRM must be blocked in every thread. */
#pragma once

#include "boundary/boundary.h"

extern const struct boundary_kind gvisor_inside;

/* The rest is shared by the inside's files. */

/* inside_network.c: fills the boundary's gateway. */
int inside_open_network(struct boundary *boundary, struct error *err);

/* inside_job.c */
struct inside_job {
    const struct plan *plan;
    struct boundary_streams streams; /* with the pty's slave filled in */
    const struct strings *command, *variables;
    /* The job sends a struct error, which is empty if it is confined, waits for a byte, and sends
     * errno if its exec fails. */
    int status_fd;
};

_Noreturn void inside_become_job(const struct inside_job *job);
