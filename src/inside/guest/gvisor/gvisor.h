/* The inner boundary on gVisor's kernel, as cordon-guest drives it. runsc has built the job's files
 * already, so it only confines and watches a process. It has no traces, destroy, free or reap: all
 * of it ends with the outer sandbox. */
#pragma once

#include <signal.h>

#include "supervisor/boundary/boundary.h"

extern const struct boundary_kind gvisor_inside;

/* These must be blocked in every thread. One that the agent sends itself goes on to the foreground
 * of the job's terminal. */
sigset_t inside_signals(void);
/* Returns how many keys may go to the job's terminal: those before the first key that means a
 * signal, such as Ctrl-C. It raises that signal. Any thread may call it. */
size_t inside_take_keys(const char *keys, size_t count);

/* The rest is shared by the inside's files. */

/* inside_memory.c: what all processes and /dev/shm hold. It is exact, and slower than sysinfo(). */
int inside_memory_held(uint64_t *bytes, struct error *err);
/* Returns once that process is gone. False if there is none but init and `spared`. */
bool inside_kill_largest(pid_t spared);

/* inside_network.c: fills the boundary's gateway. */
int inside_open_network(struct boundary *boundary, struct error *err);
int inside_add_door(struct boundary *boundary, const struct boundary_door *door, struct error *err);

/* inside_terminal.c: the first fills in the boundary's master and the streams' slave. */
int inside_open_terminal(struct boundary *boundary, struct boundary_streams *streams,
                         struct error *err);
void inside_signal_foreground(int signal, pid_t job);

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
