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
/* Adds each state other than COMPLETED that a task has, once. Slurm forgets a task some minutes
 * after its end. */
int queue_endings(const char *name, struct strings *states, struct error *err);
/* The most tasks that this cluster lets an array have; UINT64_MAX if scontrol does not tell. */
uint64_t queue_most_tasks(int cancel_fd);
int queue_cancel(const char *name, struct error *err);
