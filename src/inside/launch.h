/* Starting a command inside a sandbox. Init, a session's runner and gVisor's guest all do it so. */
#pragma once

#include <sys/types.h>

struct launch {
    char **words, **variables;
    /* Runs in the child first, and fails with errno set. The child borrows this process's memory,
     * so it may only make system calls. */
    int (*prepare)(void *context);
    void *context;
    int failure; /* the errno of a child that was made and could not become the command; or 0 */
};

/* The child leads a session of its own. Returns it once it has executed the command or has failed
 * to, or -1 if there is no child. */
pid_t launch_start(struct launch *launch);
/* The last step of that, for a child that has been made in another way. It returns only on failure.
 */
void launch_exec(char **words, char **variables);
