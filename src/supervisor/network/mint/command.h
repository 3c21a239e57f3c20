/* Runs a profile's mint or revoke command on the host: from /, with no shell and no terminal, in
 * this process's environment plus CORDON_JOB_ID and CORDON_SECRET_NAME. Its stderr is dropped,
 * since a value in a form that nobody knows cannot be masked. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

#define COMMAND_TIMEOUT_MS 30000

struct host_command {
    const char *id, *name;
    char *const *words;
    const struct buffer *input; /* or NULL */
    struct buffer *output;      /* or NULL; reading stops at SECRET_READ_BYTES */
    int hurry_fd;               /* or -1; once it is readable, little time is left */
    const char *project;        /* that the environment must not lead into; or NULL */
    bool started;               /* set by host_command_run() */
};

/* Succeeds if it exits 0. The error continues a sentence: "exited with 3". */
int host_command_run(struct host_command *command, struct error *err);
