/* Starting cordon's helper programs, which hold none of the caller's memory, environment or
 * descriptors, and waiting for processes by pidfd. Failure without `err` is -1 with errno set. */
#pragma once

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

/* Runs the helper argv[0] in a session of its own, with `fds` as its descriptors 0, 1, 2... and no
 * other. A -1 there stands for /dev/null. `environment` may be NULL. Returns a pidfd. */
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
