/* The system's programs that build and run a guest, or talk to a cluster. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Where `name` is among the system's programs, which the outer sandbox has too; PATH has no say.
 * The caller frees. If it is missing, the error names `package`. */
char *tool_find(const char *name, const char *package, struct error *err);

/* Runs the program at argv[0] to its end, or until `cancel_fd` is readable. An error quotes its
 * stderr. -1 for a descriptor is none. */
int tool_run(const char *const argv[], int input_fd, int output_fd, int cancel_fd,
             struct error *err);
int tool_run_with(const char *const argv[], const char *const environment[], int input_fd,
                  int output_fd, int cancel_fd, struct error *err);
/* The same, but one that fails gives its exit status, beside the error. */
int tool_status(const char *const argv[], const char *const environment[], int input_fd,
                int output_fd, int cancel_fd, struct error *err);
/* As tool_run_with(), and appends what it prints. */
int tool_ask(const char *const argv[], const char *const environment[], int input_fd, int cancel_fd,
             struct buffer *answer, struct error *err);
