#include "front/batch/batch.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "front/batch/cluster/cluster.h"
#include "front/common/launch.h"
#include "front/common/spares.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/publish.h"
#include "supervisor/plan/reference.h"
#include "supervisor/plan/suffix.h"

struct batch_flags {
    const char *jobs, *prepare, *results, *mix, *engine, *shared, *shards, *as_task;
};

/* What the order refers to. */
struct batch_call {
    struct batch_flags flags;
    struct launch launch;
    struct image image;
    char *results_path, *shared;
    struct batch_order order;
    struct cluster_order cluster;
    struct cluster_task task;
};

static void say_over_bar(void *context, const struct event *event)
{
    (void)context;
    progress_end();
    notify_send(&say_notifier, *event);
}

static void show_tally(const struct tally *tally)
{
    progress_count(tally->results, tally->lines, "lines");
}

static int read_count(const char *flag, const char *text, uint64_t *count, struct error *err)
{
    static const struct limit_kind kind = { .unit = UNIT_COUNT, .least = 1, .most = 65536 };
    return text && amount_of_kind(&kind, text, count, err) < 0 ? error_context(err, "%s", flag) : 0;
}

static int open_input(const char *name, struct error *err)
{
    if (strcmp(name, "-") == 0)
        name = NULL;
    /* Only a relative path can have been planted by a job, and a pipe has no canonical path. */
    AUTO_FREE char *path = name && *name != '/' ? place_resolve(name, err) : NULL;
    if (name && *name != '/' && !path)
        return -1;
    int fd = !name  ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
             : path ? open_canonical(path, O_RDONLY | O_NOCTTY)
                    : open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "read %s", name ? name : "stdin") : fd;
}

static int prepare_jobs(struct batch_call *call, struct error *err)
{
    static const struct notifier notifier = { .receive = say_over_bar };
    struct launch *launch = &call->launch;
    launch->options.notifier = &notifier;
    launch->options.offers_allow = false;
    launch_prepare(launch, false, err);
    if (!launch->options.plan || publish_refuse(&launch->plan, "batch", err) < 0)
        return -1;
    /* Many jobs cannot all work in one place, so a project is only their input. */
    if (!launch->out)
        launch->options.destination = NULL;
    if (launch->plan.cache_size && (call->order.jobs != 1 || call->flags.engine))
        return error_set(err, "a cache serves one job at a time; add --jobs 1, or drop --cache");
    suffix_warn(&launch->plan.network, &notifier);
    /* Once, so that all jobs run on the same files even if the name moves meanwhile. */
    if (strcmp(launch->plan.image, IMAGE_HOST) == 0)
        return 0;
    launch->options.image = &call->image;
    return image_open(&launch->state, launch->plan.image, &call->image, err);
}

static int choose_engine(struct batch_call *call, struct error *err)
{
    static const char *const engines[] = { "local", "slurm", "kubernetes", NULL };
    static const struct scheduler *const schedulers[] = { NULL, &slurm_scheduler,
                                                          &kubernetes_scheduler };
    const struct batch_flags *flags = &call->flags;
    int engine = flags->engine ? choose("engine", flags->engine, engines, err) : 0;
    if (engine < 0 || read_count("--shards", flags->shards, &call->cluster.shards, err) < 0)
        return -1;
    call->cluster.scheduler = schedulers[engine];
    if (call->cluster.pod_template && schedulers[engine] != &kubernetes_scheduler)
        return error_set(err, "--pod-template is for --engine kubernetes; add that");
    if (engine == 0 && (flags->shared || flags->shards))
        return error_set(err,
                         "--shared and --shards are for --engine slurm or kubernetes; add one");
    if (engine == 0 || flags->as_task)
        return 0;
    call->cluster.shared = call->shared = place_resolve(flags->shared ? flags->shared : ".", err);
    return call->shared ? 0 : error_context(err, "--shared");
}

static int prepare_files(struct batch_call *call, const char *input, struct error *err)
{
    const char *results = call->flags.results;
    if ((call->order.input_fd = open_input(input, err)) < 0)
        return -1;
    if (results && !(call->results_path = place_resolve(results, err)))
        return error_context(err, "--results");
    if (call->flags.mix && !results)
        return error_set(err, "--mix-results is for resuming; add --results FILE");
    call->order.results_path = call->results_path;
    call->order.mixes_results = call->flags.mix;
    /* Results on the terminal are their own progress. */
    if (isatty(STDERR_FILENO) && (results || !isatty(STDOUT_FILENO)))
        call->order.show_progress = show_tally;
    return 0;
}

static int prepare(struct batch_call *call, const char *input, struct error *err)
{
    const char *as_task = call->flags.as_task;
    if (read_count("--jobs", call->flags.jobs, &call->order.jobs, err) < 0 ||
        spares_read_flag(call->flags.prepare, &call->order.spares, err) < 0 ||
        prepare_jobs(call, err) < 0 || choose_engine(call, err) < 0 ||
        (!as_task && prepare_files(call, input, err) < 0) ||
        (call->launch.options.signal_fd = signals_open(err)) < 0)
        return -1;
    call->order.job = call->launch.options;
    /* One line of many is not what `cordon undo` here would mean. */
    call->order.job.folder = NULL;
    return as_task ? cluster_task_begin(call->cluster.scheduler, as_task, &call->order, &call->task,
                                        err)
                   : 0;
}

static int run_engine(const struct batch_call *call, struct batch *batch, struct error *err)
{
    if (call->flags.as_task)
        return cluster_task_run(&call->task, batch, err);
    return call->cluster.scheduler ? cluster_run(batch, &call->cluster, err)
                                   : batch_run(batch, err);
}

static void summarize(const struct tally *tally, uint64_t elapsed_ms)
{
    AUTO_FREE char *earlier =
        tally->earlier ? xformat(" (%" PRIu64 " from before)", tally->earlier) : xstrdup("");
    say("%" PRIu64 " result%s%s in %.1fs: %" PRIu64 " succeeded, %" PRIu64 " failed, %" PRIu64
        " stopped at a limit, %" PRIu64 " error%s",
        tally->results, plural(tally->results), earlier, (double)elapsed_ms / 1000,
        tally->of[ENDING_SUCCEEDED], tally->of[ENDING_FAILED], tally->of[ENDING_LIMIT],
        tally->of[ENDING_ERROR], plural(tally->of[ENDING_ERROR]));
}

static int conclude(const struct batch *batch, int result, uint64_t began_ms, struct error *err)
{
    const struct tally *tally = &batch->tally;
    progress_end();
    if (result == 0 || tally->results > tally->earlier)
        summarize(tally, clock_steady_ms() - began_ms);
    if (result == 0)
        /* A cluster would run a task again that has done all its work. */
        return tally->of[ENDING_ERROR] && !batch->order.node ? EXIT_NO : EXIT_YES;
    if (!batch->interrupted_by)
        return fail(err, STATUS_FAILED);
    say("stopped the batch on SIG%s; %s", sigabbrev_np(batch->interrupted_by),
        batch->order.results_path ? "run the same command to go on"
                                  : "with --results FILE, a batch can be resumed");
    return 128 + batch->interrupted_by;
}

static int run_batch(struct batch_call *call, const char *input)
{
    uint64_t began_ms = clock_steady_ms();
    struct error err;
    struct batch batch;
    if (prepare(call, input, &err) < 0)
        return fail(&err, STATUS_FAILED);
    int status = batch_open(&call->order, &batch, &err) < 0
                     ? fail(&err, STATUS_FAILED)
                     : conclude(&batch, run_engine(call, &batch, &err), began_ms, &err);
    batch_close(&batch);
    return status;
}

int command_batch(char **argv)
{
    struct batch_call call = { .launch = launch_new(),
                               .order.input_fd = -1,
                               .cluster.words = argv + 1 };
    const struct flag flags[] = {
        { "--jobs", "N", "Run this many at once (one for each CPU).", &call.flags.jobs },
        PREPARE_FLAG(&call.flags.prepare),
        { "--results", "FILE", "Add the results to FILE, and skip the lines that it answers.",
          &call.flags.results },
        { "--mix-results", NULL, "Resume though the inputs, grants or limits have changed.",
          &call.flags.mix },
        { "--out", "DIR", "Release each job's outputs to DIR/LINE.", &call.launch.out },
        { "--engine", "local|slurm|kubernetes", "Run here, or as the tasks of a cluster (local).",
          &call.flags.engine },
        { "--shared", "DIR", "A folder that the cluster's nodes see too (the current one).",
          &call.flags.shared },
        { "--shards", "N", "Tasks in the array (one for each 1000 lines).", &call.flags.shards },
        { "--pod-template", "NAME", "The PodTemplate of the tasks (cordon-batch).",
          &call.cluster.pod_template },
        { TASK_FLAG, "DIR", "Run one shard; only the array's tasks get this.",
          &call.flags.as_task },
        { 0 },
    };
    const struct command_line line = {
        .name = "batch",
        .operands = "FILE|-",
        .summary = "Run each JSON line in a sandbox of its own, and print a result for each.",
        .example = "cordon batch jobs.jsonl --jobs 8 --timeout 10s --results results.jsonl",
        .flags = flags,
        .request = call.launch.request,
        .least_operands = 1,
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, &operands, &err);
    int status = parsed == PARSED_HELP    ? EXIT_YES
                 : parsed == PARSED_WRONG ? fail(&err, STATUS_FAILED)
                                          : run_batch(&call, operands.items[0]);
    close_fd(&call.order.input_fd);
    free(call.results_path);
    free(call.shared);
    cluster_task_free(&call.task);
    image_close(&call.image);
    launch_free(&call.launch);
    return status;
}
