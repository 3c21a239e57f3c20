/* An array's folder, which its tasks share with the batch that submitted it.
 *
 *     brief.json      what a node must match, the batch's terms, and where each shard starts
 *     N.jobs          shard N: a run of the batch's lines, with those that are done left blank
 *     N.A.results     its results from attempt A, so that no two processes write one file
 *     N.log           what its task said, on Slurm
 */
#pragma once

#include "front/batch/batch.h"

#define ARRAY_FILE "brief.json"
#define ARRAY_SCHEMA "cordon.shards/1"

struct shard {
    VECTOR(off_t) merged; /* how far, in each attempt */
    uint64_t left;        /* lines without a result */
};

struct shards {
    char *folder;
    int fd;
    VECTOR(struct shard) all;
};

#define AUTO_SHARDS __attribute__((cleanup(shards_free)))
#define NO_SHARDS ((struct shards){ .fd = -1 })

/* All three: the caller frees. */
RETURNS_MEMORY char *shard_file(const char *folder, size_t shard, const char *kind);
RETURNS_MEMORY char *shard_results(const char *folder, size_t shard, size_t attempt);
/* What must be the same on every node. */
json_t *shards_terms(const struct sandbox_options *order);

/* Makes the folder, and cuts the lines that are left into at most `count` shards. */
int shards_cut(struct shards *shards, const char *folder, struct batch *batch, uint64_t count,
               struct error *err);
/* Opens one that an earlier run of this user's has left. */
int shards_open(struct shards *shards, const char *folder, struct error *err);
/* Adds to the batch the results that have come since the last time. */
int shards_merge(struct shards *shards, struct batch *batch, struct error *err);
/* "task N said: ", and the last line of its log. The caller frees. */
RETURNS_MEMORY char *task_words(const char *number, const char *log);
/* That of a shard that is not done, or NULL. The caller frees. */
char *shards_last_words(const struct shards *shards);
void shards_remove(const struct shards *shards, const struct notifier *notifier);
void shards_free(struct shards *shards);
