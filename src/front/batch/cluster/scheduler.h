/* What runs the tasks of an array: Slurm or Kubernetes. An array is known by its name, which is
 * chosen before it is submitted, so a crash cannot lose it, and a number that the scheduler has
 * used again cannot stand for it. */
#pragma once

#include "front/batch/cluster/cluster.h"

struct submission {
    const struct cluster_order *order;
    const struct sandbox_options *job;
    const char *folder; /* its last part is the name */
    uint64_t tasks, cpus;
    const struct strings *words; /* of each task, after `cordon` */
};

struct array_state {
    bool has_ended;
    char why_waiting[400]; /* empty unless nothing runs, and the scheduler says why */
};

struct scheduler {
    const char *name;
    const char *task_variable, *node_variable; /* in a task: its number, and its node's name */
    /* Refuses an order that could not run. */
    int (*vet)(const struct cluster_order *order, struct error *err);
    /* The most tasks that an array may have. */
    uint64_t (*most_tasks)(int cancel_fd);
    /* Returns what the scheduler calls the array, for the caller to free; or NULL. */
    char *(*submit)(const struct submission *submission, struct error *err);
    int (*look)(const char *name, int cancel_fd, struct array_state *state, struct error *err);
    /* Appends "...; " for each way in which a task has failed. Returns the last words of one, if
     * those are not in the shared folder, for the caller to free; or NULL. */
    char *(*describe_endings)(const char *name, struct buffer *text);
    int (*cancel)(const char *name, struct error *err);
};
