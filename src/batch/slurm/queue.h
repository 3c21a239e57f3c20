/* Slurm's commands. An array is known by its name, which is chosen before it is submitted, so a
 * crash cannot lose it, and a number that Slurm has used again cannot stand for it. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct submission {
    const char *folder; /* its last part is the name */
    uint64_t tasks, cpus;
    const struct strings *command;
};

/* Gives the array's number. */
int queue_submit(const struct submission *submission, uint64_t *number, struct error *err);
/* A line "STATE REASON" for each group of tasks that has not ended. */
int queue_list(const char *name, int cancel_fd, struct buffer *listing, struct error *err);
int queue_cancel(const char *name, struct error *err);
