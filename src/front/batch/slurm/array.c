/* The submitting side: cut, submit, merge until the array has ended, and clear up. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "front/batch/slurm/queue.h"
#include "front/batch/slurm/shards.h"
#include "front/batch/slurm/slurm.h"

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
    struct batch *batch;
    struct shards *shards;
    uint64_t began_ms, ask_at, heard_at;
    char said[sizeof(((struct error *)0)->text)]; /* last, of why nothing runs */
};

static uint64_t lines_left(const struct batch *batch)
{
    return batch->tally.lines - MIN(batch->tally.lines, batch->tally.results);
}

static bool leaves_queue(const char *name)
{
    struct error unused;
    for (uint64_t give_up = clock_steady_ms() + LEAVING_MS; clock_steady_ms() < give_up;) {
        AUTO_BUFFER struct buffer listing = { 0 };
        if (queue_list(name, -1, &listing, &unused) < 0)
            return false;
        if (!listing.size)
            return true;
        sleep_ms(500);
    }
    return false;
}

/* Keeps what its tasks have finished. */
static int end_array(struct shards *shards, struct batch *batch, struct error *err)
{
    const char *name = path_name(shards->folder);
    if (queue_cancel(name, err) < 0)
        return -1;
    leaves_queue(name);
    return shards_merge(shards, batch, err) < 0 ? -1 : results_finish(batch, err);
}

/* A run that was killed leaves its array going, and its folder. */
static int take_over(struct batch *batch, const char *shared, const char *prefix, struct error *err)
{
    AUTO_CLOSEDIR DIR *listing = folder_open(AT_FDCWD, shared);
    if (!listing)
        return error_errno(err, "list the shared folder %s", shared);
    for (struct dirent *entry; (entry = folder_next(listing));) {
        if (!starts_with(entry->d_name, prefix) || !job_id_valid(entry->d_name + strlen(prefix)))
            continue;
        AUTO_FREE char *folder = path_join(shared, entry->d_name);
        AUTO_SHARDS struct shards shards = NO_SHARDS;
        if (shards_open(&shards, folder, err) < 0 || end_array(&shards, batch, err) < 0)
            return -1;
        shards_remove(&shards, batch->order.job.notifier);
    }
    return 0;
}

static int submit(const struct shards *shards, const struct batch *batch,
                  const struct slurm_order *order, struct error *err)
{
    const struct sandbox_options *job = &batch->order.job;
    AUTO_STRINGS struct strings command = { 0 };
    AUTO_FREE char *program = cordon_path();
    if (!program)
        return error_errno(err, "find cordon's own program through /proc");
    strings_add(&command, program);
    strings_add(&command, "batch");
    strings_take(&command, xformat(SLURM_TASK_FLAG "=%s", shards->folder));
    for (char **word = order->words; *word; word++)
        strings_add(&command, *word);
    struct submission submission = { shards->folder, shards->all.count, MAX(batch->order.jobs, 1),
                                     &command };
    uint64_t number;
    if (queue_submit(&submission, &number, err) < 0)
        return strstr(err->text, "MaxSubmit") || strstr(err->text, "job array")
                   ? error_advise(err, "each task counts as a job, so try fewer --shards")
                   : -1;
    notify(job->notifier, "submitted %" PRIu64 " line%s as Slurm's job %" PRIu64 ", in %zu task%s",
           lines_left(batch), plural(lines_left(batch)), number, shards->all.count,
           plural(shards->all.count));
    if (job->plan->network.secrets.count)
        notify(job->notifier, "Slurm stores your variables with the array, secrets too; to keep "
                              "one from it, have the profile read it from a file");
    return 0;
}

static void say_once(struct array *array, const char *text)
{
    if (strcmp(array->said, text) != 0)
        notify(array->batch->order.job.notifier, "waiting for Slurm: %s", text);
    snprintf(array->said, sizeof(array->said), "%s", text);
}

/* Besides PENDING, a task may be SUSPENDED or STOPPED, or held in one of several states. */
static void explain_wait(struct array *array, const char *listing)
{
    AUTO_FREE char *first = xstrndup(listing, strcspn(listing, "\n"));
    if (*first && strcmp(first, "PENDING None") != 0 && !strstr(listing, "RUNNING ") &&
        !strstr(listing, "CONFIGURING ") && !strstr(listing, "COMPLETING "))
        say_once(array, first);
}

/* Returns 1 once every task has ended. Tasks go on while their controller is away. */
static int has_ended(struct array *array, struct error *err)
{
    AUTO_BUFFER struct buffer listing = { 0 };
    uint64_t now = clock_steady_ms();
    if (now < array->ask_at)
        return 0;
    array->ask_at = now + MIN(ASK_FIRST_MS + (now - array->began_ms) / 10, ASK_LAST_MS);
    if (queue_list(path_name(array->shards->folder), array->batch->order.job.signal_fd, &listing,
                   err) == 0) {
        array->heard_at = now;
        explain_wait(array, buffer_text(&listing));
        return !listing.size;
    }
    if (batch_heed_signal(array->batch, 0, err) < 0 || now - array->heard_at > SILENCE_MS)
        return -1;
    say_once(array, err->text);
    return 0;
}

static int follow(struct shards *shards, struct batch *batch, struct error *err)
{
    uint64_t now = clock_steady_ms();
    struct array array = { batch, shards, now, now + ASK_FIRST_MS, now };
    for (int ended = 0; !ended && lines_left(batch);) {
        if (batch_heed_signal(batch, MERGE_EVERY_MS, err) < 0 ||
            (ended = has_ended(&array, err)) < 0 || shards_merge(shards, batch, err) < 0)
            return -1;
        if (batch->order.show_progress)
            batch->order.show_progress(&batch->tally);
    }
    return 0;
}

/* A task that Slurm kills may have no time to say why. The caller frees. */
static char *describe_endings(const struct shards *shards)
{
    AUTO_STRINGS struct strings states = { 0 };
    struct buffer text = { 0 };
    struct error unused;
    queue_endings(path_name(shards->folder), &states, &unused);
    VECTOR_EACH (state, &states)
        buffer_format(&text, "a task ended as %s%s; ", *state,
                      strcmp(*state, "TIMEOUT") == 0 ? ", so raise SBATCH_TIMELIMIT or --shards"
                      : strcmp(*state, "OUT_OF_MEMORY") == 0 ? ", so raise SBATCH_MEM_PER_NODE"
                                                             : "");
    buffer_add_text(&text, "");
    return buffer_take(&text);
}

static int explain_shortfall(const struct shards *shards, const struct batch *batch,
                             struct error *err)
{
    AUTO_FREE char *words = shards_last_words(shards), *endings = describe_endings(shards);
    return error_set(err, "the array ended with no result for %" PRIu64 " line%s; %s%s",
                     lines_left(batch), plural(lines_left(batch)), endings,
                     words ? words
                           : "no task left a word, so see that it was not cancelled, and that the "
                             "nodes have cordon and the --shared folder at the same paths");
}

/* The folder stays if it may hold results that are nowhere else, or a task may still use it. */
static int see_through(struct shards *shards, struct batch *batch, struct error *err)
{
    struct error later;
    int result = follow(shards, batch, err);
    bool is_over = result == 0 && leaves_queue(path_name(shards->folder));
    if ((is_over ? results_finish(batch, &later) : end_array(shards, batch, &later)) < 0) {
        notify(batch->order.job.notifier, "kept %s: %s", shards->folder, later.text);
        return result < 0 ? -1 : error_set(err, "could not close the array; run this again");
    }
    if (result == 0 && lines_left(batch))
        result = explain_shortfall(shards, batch, err);
    shards_remove(shards, batch->order.job.notifier);
    return result;
}

static int count_shards(const struct batch *batch, const struct slurm_order *order, uint64_t *count,
                        struct error *err)
{
    uint64_t most = queue_most_tasks(batch->order.job.signal_fd), lines = lines_left(batch);
    if (!most)
        return error_set(err, "this cluster allows no job arrays; run cordon batch inside one job");
    if (MIN(order->shards, lines) > most)
        return error_set(err, "this cluster allows an array %" PRIu64 " task%s; lower --shards",
                         most, plural(most));
    *count =
        MIN(order->shards ? order->shards : MIN(howmany(lines, LINES_A_SHARD), MOST_SHARDS), most);
    return 0;
}

static int run_array(struct batch *batch, const struct slurm_order *order, const char *folder,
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
            return see_through(&shards, batch, err);
        /* An sbatch that timed out may have got through. */
        queue_cancel(path_name(folder), &later);
        result = -1;
    }
    shards_remove(&shards, batch->order.job.notifier);
    return result < 0 ? -1 : results_finish(batch, err);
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

static int vet(const struct batch *batch, const struct slurm_order *order, struct error *err)
{
    if (batch->input_start < 0)
        return error_set(err, "--engine slurm cannot share out a pipe; save the lines in a file");
    if (strchr(order->shared, '\\'))
        return error_set(err, "Slurm drops the backslash of %s; name another folder with --shared",
                         order->shared);
    /* sbatch alone reads it, so squeue and scancel would not find the array. */
    if (getenv("SBATCH_CLUSTERS"))
        return error_set(err, "SBATCH_CLUSTERS would send the array out of sight; unset it, and "
                              "submit from that cluster");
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
    AUTO_FREE char *found = slurm_survey(err);
    return found ? pause_refuse(batch->order.job.state, "the batch", err) : -1;
}

int slurm_run(struct batch *batch, const struct slurm_order *order, struct error *err)
{
    /* The same results file finds the same arrays. */
    struct job_id id = job_id_new(clock_wall_ms());
    const char *key = batch->order.results_path ? batch->order.results_path : id.text;
    AUTO_FREE char *prefix =
        xformat("cordon-batch-%.12s-", digest_hex(digest_of(key, strlen(key))).text);
    AUTO_FREE char *name = xformat("%s%s", prefix, id.text),
                   *folder = path_join(order->shared, name);
    if (vet(batch, order, err) < 0 || batch_settle_terms(batch, err) < 0 ||
        take_over(batch, order->shared, prefix, err) < 0 || batch_survey(batch, err) < 0)
        return -1;
    return lines_left(batch) ? run_array(batch, order, folder, err) : 0;
}
