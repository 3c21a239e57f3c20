/* The submitting side: cut, submit, merge until the array has ended, and clear up. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "front/batch/cluster/scheduler.h"
#include "front/batch/cluster/shards.h"

#define LINES_A_SHARD 1000
/* Slurm's default MaxArraySize allows one more. A cluster may allow fewer. */
#define MOST_SHARDS 1000
#define MERGE_EVERY_MS 250
/* The controller is shared, so it is asked less often as the wait grows. */
#define ASK_FIRST_MS 1000
#define ASK_LAST_MS 30000
#define SILENCE_MS 600000
#define LEAVING_MS 5000

struct array {
    const struct scheduler *scheduler;
    struct batch *batch;
    struct shards *shards;
    uint64_t began_ms, ask_at, heard_at;
    char said[sizeof(((struct error *)0)->text)]; /* last, of why nothing runs */
};

static uint64_t lines_left(const struct batch *batch)
{
    return batch->tally.lines - MIN(batch->tally.lines, batch->tally.results);
}

static bool leaves_queue(const struct scheduler *scheduler, const char *name)
{
    struct error unused;
    for (uint64_t give_up = clock_steady_ms() + LEAVING_MS; clock_steady_ms() < give_up;) {
        struct array_state state;
        if (scheduler->look(name, -1, &state, &unused) < 0)
            return false;
        if (state.has_ended)
            return true;
        sleep_ms(500);
    }
    return false;
}

/* Keeps what its tasks have finished. */
static int end_array(const struct scheduler *scheduler, struct shards *shards, struct batch *batch,
                     struct error *err)
{
    const char *name = path_name(shards->folder);
    if (scheduler->cancel(name, err) < 0)
        return -1;
    leaves_queue(scheduler, name);
    return shards_merge(shards, batch, err) < 0 ? -1 : results_finish(batch, err);
}

/* A run that was killed leaves its array going, and its folder. */
static int take_over(struct batch *batch, const struct cluster_order *order, const char *prefix,
                     struct error *err)
{
    const char *shared = order->shared;
    AUTO_CLOSEDIR DIR *listing = folder_open(AT_FDCWD, shared);
    if (!listing)
        return error_errno(err, "list the shared folder %s", shared);
    for (struct dirent *entry; (entry = folder_next(listing));) {
        if (!starts_with(entry->d_name, prefix) || !job_id_valid(entry->d_name + strlen(prefix)))
            continue;
        AUTO_FREE char *folder = path_join(shared, entry->d_name);
        AUTO_SHARDS struct shards shards = NO_SHARDS;
        if (shards_open(&shards, folder, err) < 0 ||
            end_array(order->scheduler, &shards, batch, err) < 0)
            return -1;
        shards_remove(&shards, batch->order.job.notifier);
    }
    return 0;
}

static int submit(const struct shards *shards, const struct batch *batch,
                  const struct cluster_order *order, struct error *err)
{
    const struct sandbox_options *job = &batch->order.job;
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, "batch");
    strings_take(&words, xformat(TASK_FLAG "=%s", shards->folder));
    for (char **word = order->words; *word; word++)
        strings_add(&words, *word);
    struct submission submission = {
        order, job, shards->folder, shards->all.count, MAX(batch->order.jobs, 1), &words
    };
    AUTO_FREE char *called = order->scheduler->submit(&submission, err);
    if (!called)
        return -1;
    notify(job->notifier, "submitted %" PRIu64 " line%s as %s, in %zu task%s", lines_left(batch),
           plural(lines_left(batch)), called, shards->all.count, plural(shards->all.count));
    return 0;
}

static void say_once(struct array *array, const char *text)
{
    if (strcmp(array->said, text) != 0)
        notify(array->batch->order.job.notifier, "waiting for %s: %s", array->scheduler->name,
               text);
    snprintf(array->said, sizeof(array->said), "%s", text);
}

/* Returns 1 once every task has ended. Tasks go on while their controller is away. */
static int has_ended(struct array *array, struct error *err)
{
    struct array_state state;
    uint64_t now = clock_steady_ms();
    if (now < array->ask_at)
        return 0;
    array->ask_at = now + MIN(ASK_FIRST_MS + (now - array->began_ms) / 10, ASK_LAST_MS);
    if (array->scheduler->look(path_name(array->shards->folder), array->batch->order.job.signal_fd,
                               &state, err) == 0) {
        array->heard_at = now;
        if (*state.why_waiting)
            say_once(array, state.why_waiting);
        return state.has_ended;
    }
    if (batch_heed_signal(array->batch, 0, err) < 0 || now - array->heard_at > SILENCE_MS)
        return -1;
    say_once(array, err->text);
    return 0;
}

static int follow(const struct scheduler *scheduler, struct shards *shards, struct batch *batch,
                  struct error *err)
{
    uint64_t now = clock_steady_ms();
    struct array array = { scheduler, batch, shards, now, now + ASK_FIRST_MS, now };
    for (int ended = 0; !ended && lines_left(batch);) {
        if (batch_heed_signal(batch, MERGE_EVERY_MS, err) < 0 ||
            (ended = has_ended(&array, err)) < 0 || shards_merge(shards, batch, err) < 0)
            return -1;
        if (batch->order.show_progress)
            batch->order.show_progress(&batch->tally);
    }
    return 0;
}

/* A task that is killed may have no time to say why. */
static int explain_shortfall(const struct scheduler *scheduler, const struct shards *shards,
                             const struct batch *batch, struct error *err)
{
    AUTO_BUFFER struct buffer endings = { 0 };
    AUTO_FREE char *words = scheduler->describe_endings(path_name(shards->folder), &endings);
    words = words ? words : shards_last_words(shards);
    return error_set(err, "the array ended with no result for %" PRIu64 " line%s; %s%s",
                     lines_left(batch), plural(lines_left(batch)), buffer_text(&endings),
                     words ? words
                           : "no task left a word, so see that it was not cancelled, and that the "
                             "nodes have cordon and the --shared folder at the same paths");
}

/* The folder stays if it may hold results that are nowhere else, or a task may still use it. */
static int see_through(const struct scheduler *scheduler, struct shards *shards,
                       struct batch *batch, struct error *err)
{
    struct error later;
    int result = follow(scheduler, shards, batch, err);
    bool is_over = result == 0 && leaves_queue(scheduler, path_name(shards->folder));
    if ((is_over ? results_finish(batch, &later) : end_array(scheduler, shards, batch, &later)) <
        0) {
        notify(batch->order.job.notifier, "kept %s: %s", shards->folder, later.text);
        return result < 0 ? -1 : error_set(err, "could not close the array; run this again");
    }
    if (result == 0 && lines_left(batch))
        result = explain_shortfall(scheduler, shards, batch, err);
    shards_remove(shards, batch->order.job.notifier);
    return result;
}

static int count_shards(const struct batch *batch, const struct cluster_order *order,
                        uint64_t *count, struct error *err)
{
    uint64_t most = order->scheduler->most_tasks(batch->order.job.signal_fd),
             lines = lines_left(batch);
    if (!most)
        return error_set(err, "this cluster allows no job arrays; run cordon batch inside one job");
    if (MIN(order->shards, lines) > most)
        return error_set(err, "this cluster allows an array %" PRIu64 " task%s; lower --shards",
                         most, plural(most));
    *count =
        MIN(order->shards ? order->shards : MIN(howmany(lines, LINES_A_SHARD), MOST_SHARDS), most);
    return 0;
}

static int run_array(struct batch *batch, const struct cluster_order *order, const char *folder,
                     struct error *err)
{
    AUTO_SHARDS struct shards shards = NO_SHARDS;
    uint64_t count;
    struct error later;
    if (count_shards(batch, order, &count, err) < 0)
        return -1;
    int result = shards_cut(&shards, folder, batch, count, err);
    if (result == 0 && shards.all.count) {
        if (submit(&shards, batch, order, err) == 0)
            return see_through(order->scheduler, &shards, batch, err);
        /* A submission that timed out may have got through. */
        order->scheduler->cancel(path_name(folder), &later);
        result = -1;
    }
    shards_remove(&shards, batch->order.job.notifier);
    if (result < 0)
        return -1;
    batch_tell_of_changed_inputs(batch);
    return results_finish(batch, err);
}

/* Jobs could read each other's results, and verify fails if a grant changes while it runs. */
static int vet_place(const struct plan *plan, const char *path, struct error *err)
{
    AUTO_FREE char *existing = realpath(path, NULL);
    const char *canonical = existing ? existing : path, *granted = NULL;
    VECTOR_EACH (input, &plan->inputs)
        granted = path_within(canonical, input->source) ? input->source : granted;
    VECTOR_EACH (mount, &plan->mounts)
        granted = path_within(canonical, mount->source) ? mount->source : granted;
    if (!granted)
        return 0;
    return error_set(err,
                     "the batch writes to %s, and jobs are given %s; keep --shared, --results "
                     "and --out outside it",
                     canonical, granted);
}

static int vet(const struct batch *batch, const struct cluster_order *order, struct error *err)
{
    if (batch->input_start < 0)
        return error_set(err, "a cluster cannot share out a pipe; save the lines in a file");
    if (vet_place(batch->order.job.plan, order->shared, err) < 0)
        return -1;
    VECTOR_EACH (path, &batch->own_paths)
        if (vet_place(batch->order.job.plan, *path, err) < 0)
            return -1;
    /* Each node would find this too, after its wait in the queue. */
    VECTOR_EACH (grant, &batch->order.job.plan->grants)
        if (!grant->why || strcmp(grant->why, WHY_OF_A_FLAG) == 0)
            return error_set(err,
                             "each node must pass verify, and the %s grant %s has no reason; "
                             "put it in the profile with a why",
                             grant->kind, grant->what);
    return order->scheduler->vet(order, err) < 0
               ? -1
               : pause_refuse(batch->order.job.state, "the batch", err);
}

int cluster_run(struct batch *batch, const struct cluster_order *order, struct error *err)
{
    /* The same results file finds the same arrays. */
    struct job_id id = job_id_new(clock_wall_ms());
    const char *key = batch->order.results_path ? batch->order.results_path : id.text;
    AUTO_FREE char *prefix =
        xformat("cordon-batch-%.12s-", digest_hex(digest_of(key, strlen(key))).text);
    AUTO_FREE char *name = xformat("%s%s", prefix, id.text),
                   *folder = path_join(order->shared, name);
    if (vet(batch, order, err) < 0 || batch_settle_terms(batch, err) < 0 ||
        take_over(batch, order, prefix, err) < 0 || batch_survey(batch, err) < 0)
        return -1;
    return lines_left(batch) ? run_array(batch, order, folder, err) : 0;
}
