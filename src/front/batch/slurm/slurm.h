/* A batch as a job array. Slurm schedules and requeues; this cuts the shards and merges. */
#pragma once

#include "front/batch/batch.h"

#define SLURM_TASK_FLAG "--as-task"

struct slurm_order {
    const char *shared; /* a canonical folder that every node sees at the same path */
    uint64_t shards;    /* 0 to choose */
    char **words;       /* the caller's own, after `batch`: each task is started with them */
};

/* As batch_run(). It leaves no task behind, unless it is killed. */
int slurm_run(struct batch *batch, const struct slurm_order *order, struct error *err);

/* One task of the array, on its node. */
struct slurm_task {
    char *results_path;
    struct strings earlier; /* the results of its attempts before a requeue */
    json_t *terms_file, *node;
};

/* Checks this node, and then points the order at its shard. It fills a zeroed task, which the order
 * refers to. Free it after a failure too. */
int slurm_task_begin(const char *folder, struct batch_order *order, struct slurm_task *task,
                     struct error *err);
int slurm_task_run(const struct slurm_task *task, struct batch *batch, struct error *err);
void slurm_task_free(struct slurm_task *task);

/* For doctor: where Slurm's commands are, for the caller to free; or NULL and what is missing. */
char *slurm_survey(struct error *err);
