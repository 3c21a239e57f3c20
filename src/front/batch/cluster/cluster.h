/* A batch as a job array. The cluster schedules and requeues; this cuts the shards and merges. */
#pragma once

#include "front/batch/batch.h"

#define TASK_FLAG "--as-task"

struct scheduler;
extern const struct scheduler slurm_scheduler, kubernetes_scheduler;

struct cluster_order {
    const struct scheduler *scheduler; /* NULL if the jobs run here */
    const char *pod_template;          /* or NULL */
    const char *shared; /* a canonical folder that every node sees at the same path */
    uint64_t shards;    /* 0 to choose */
    char **words;       /* the caller's own, after `batch`: each task is started with them */
};

/* As batch_run(). It leaves no task behind, unless it is killed. */
int cluster_run(struct batch *batch, const struct cluster_order *order, struct error *err);

/* One task of the array, on its node. */
struct cluster_task {
    char *results_path;
    struct strings earlier; /* the results of its attempts before a requeue */
    json_t *terms_file, *node;
};

/* Checks this node, and then points the order at its shard. It fills a zeroed task, which the order
 * refers to. Free it after a failure too. */
int cluster_task_begin(const struct scheduler *scheduler, const char *folder,
                       struct batch_order *order, struct cluster_task *task, struct error *err);
int cluster_task_run(const struct cluster_task *task, struct batch *batch, struct error *err);
void cluster_task_free(struct cluster_task *task);

/* For doctor: where a scheduler's commands are, for the caller to free; or NULL and what is
 * missing. */
char *slurm_survey(struct error *err);
char *kubernetes_survey(struct error *err);
