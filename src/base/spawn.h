/* Starting cordon's helper programs, which hold none of the caller's memory, environment or
 * descriptors, and waiting for processes by pidfd. Failure without `err` is -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Set for a helper that runs on the archive's C library, and not on this machine's. */
#define BUNDLED_LIBC_VARIABLE "CORDON_BUNDLED_LIBC"

/* Where the helper `name` is: beside this program, or in ../libexec/cordon. The caller frees. */
char *helper_path(const char *name, struct error *err);
/* The real path of `cordon` itself, from any of its programs; or NULL. The caller frees. */
char *cordon_path(void);

/* Where the caller's PATH has `name`, in a folder that is absolute; or NULL. The caller frees. */
char *program_on_path(const char *name);
/* The same for other folders, which colons separate. */
char *program_in(const char *search_path, const char *name);

struct program_start {
    const char *const *argv, *const *environment; /* a NULL environment is empty */
    const int *fds; /* become its 0, 1, 2... and it gets no other; -1 stands for /dev/null */
    size_t fd_count;
    const char *path; /* NULL for argv[0]; with no slash, it is looked for on PATH */
    bool detached;    /* it gets a session of its own, and / as its folder */
    bool outlives;    /* it is not killed when this thread ends */
};

/* Returns a pidfd. `pid` may be NULL. A program that cannot be executed exits with 127. */
int program_start(const struct program_start *start, pid_t *pid, struct error *err);
/* The same for the helper argv[0], which is detached and decides itself when to end. */
int helper_spawn(const char *const argv[], const char *const environment[], const int *fds,
                 size_t fd_count, struct error *err);

/* For a child on its way to exec: the same arrangement of descriptors, and default signals. It
 * allocates nothing. At most 64 descriptors. */
int child_arrange(const int *fds, size_t fd_count);

/* For a child that does not exec: closes all but `fds`, which it sorts, and puts /dev/null on the
 * standard three. One that stayed open would keep a pipeline, or a lock, waiting. */
int keep_only_fds(int *fds, size_t count);

int process_open(pid_t pid);
int process_signal(int pidfd, int signal);
/* Reaps a child, and gives its exit status, or 128 + its signal. ETIMEDOUT if it is still there
 * after `timeout_ms`; -1 waits without end. */
int process_wait(int pidfd, int timeout_ms);
/* The same, but at the timeout, or once `cancel_fd` is readable, it kills the child and gives -1.
 */
int process_finish(int pidfd, int timeout_ms, int cancel_fd);
