/* A worker supervises one job after another, each in a fresh sandbox. It is a fork of the batch,
 * and takes lines from it on a stream socket. */
#include <inttypes.h>
#include <string.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "front/batch/batch.h"
#include "front/batch/line_plan.h"

/* Looking for orphans opens the lease of every other worker's job. */
#define REAP_EVERY_MS 1000
/* Inputs that change with every line would have each prepared sandbox discarded. */
#define MOST_MISSES 3

struct line_worker {
    const struct batch *batch;
    int socket;
    bool replies_early;
    json_t *notices; /* of the job that is running */
    uint64_t reap_at;
    int stopped_by; /* a signal that was meant for the whole batch */
    struct sandbox *spare;
    unsigned misses; /* of prepared sandboxes that their line could not use, in a row */
};

/* A `cordon kill` that comes between two jobs was for the first. */
static void take_signals(struct line_worker *worker)
{
    for (int signal; (signal = signals_take(worker->batch->order.job.signal_fd));)
        if (signal != SIGNAL_KILL_JOB)
            worker->stopped_by = signal;
}

static bool is_cancelled(const struct line_worker *worker)
{
    return poll(&(struct pollfd){ worker->socket, POLLRDHUP, 0 }, 1, 0) != 0;
}

static void hear_event(void *context, const struct event *event)
{
    const struct line_worker *worker = context;
    static const struct worker_reply early = { .early = true };
    if (event->kind == EVENT_EXIT && worker->replies_early)
        write_all(worker->socket, &early, sizeof(early));
    notices_add(worker->notices, event);
}

/* A job that the batch's own end, a full disk or a pause cut short says nothing of its line. */
static int check_counts(struct line_worker *worker, const struct sandbox_result *job,
                        struct error *err)
{
    const struct batch_order *order = &worker->batch->order;
    if (job->interrupted_by && job->interrupted_by != SIGNAL_KILL_JOB)
        worker->stopped_by = job->interrupted_by;
    take_signals(worker);
    if (worker->stopped_by || ((job->interrupted_by || job->incomplete) && is_cancelled(worker)))
        return error_set(err, "the batch was stopped");
    if (order->results_path && job->disk_failure)
        return error_set(
            err, "cannot keep what a job left: %s; make room, and run the same command to go on",
            strerror(job->disk_failure));
    if (job->outcome.status == OUTCOME_REFUSED || job->cut_by_pause || job->incomplete)
        return pause_refuse(order->job.state, "the rest of the batch", err);
    return 0;
}

static json_t *run_job(struct line_worker *worker, struct sandbox_options options,
                       const struct batch_line *line, struct error *err)
{
    json_auto_t *notices = worker->notices = json_array();
    struct notifier notifier = { hear_event, worker };
    options.notifier = &notifier;
    options.reaped_lately = clock_steady_ms() < worker->reap_at;
    if (!options.reaped_lately)
        worker->reap_at = clock_steady_ms() + REAP_EVERY_MS;
    bool had_spare = worker->spare;
    options.spare = &worker->spare;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&options);
    const struct sandbox_result *job = sandbox_result(sandbox);
    if (had_spare)
        worker->misses =
            json_object_get(job->parts[RESULT_RECORD], "prepared") ? 0 : worker->misses + 1;
    if (check_counts(worker, job, err) < 0)
        return NULL;
    json_t *result = result_json(job);
    json_object_set_new(result, "status", json_integer(job->status));
    json_object_set(result, "notices", notices);
    if (worker->batch->terms)
        json_object_set(job->parts[RESULT_RECORD], RESULT_TERMS, worker->batch->terms);
    if (*job->error.text)
        result_set_error(result, line, &job->error);
    return result;
}

static json_t *run_task(struct line_worker *worker, const struct task *task,
                        const struct plan *plan, const struct batch_line *line, struct error *err)
{
    struct sandbox_options options = worker->batch->order.job;
    AUTO_FREE char *destination =
        options.destination ? xformat("%s/%" PRIu64, options.destination, line->number) : NULL;
    const struct sandbox_command command = { .words = &task->command,
                                             .input = &task->input,
                                             .capture = true };
    options.plan = plan;
    options.only_command = &command;
    options.files = &task->files;
    options.own_paths = &worker->batch->own_paths;
    options.destination = destination;
    json_t *result = run_job(worker, options, line, err);
    if (result && task->id)
        json_object_set(result, "id", task->id);
    /* Removes the line's folder if the job released nothing. */
    if (destination)
        rmdir(destination);
    return result;
}

/* NULL if the batch cannot go on. */
static json_t *answer_line(struct line_worker *worker, const struct batch_line *line,
                           struct error *err)
{
    AUTO_TASK struct task task = { 0 };
    AUTO_LINE_PLAN struct line_plan own = { 0 };
    const struct plan *ceiling = worker->batch->order.job.plan;
    if (task_read(line, &ceiling->limits, &task, err) == 0 &&
        line_plan_make(ceiling, &task, &own, err) == 0) {
        job_files_move(&task.files, plan_part(ceiling));
        return run_task(worker, &task, &own.plan, line, err);
    }
    json_t *result = result_without_job(task.id);
    if (err->code != ERROR_REFUSED)
        err->code = ERROR_USAGE;
    result_set_error(result, line, err);
    return result;
}

static int serve_line(struct line_worker *worker, const struct batch_line *line)
{
    AUTO_BUFFER struct buffer message = { 0 };
    struct worker_reply reply = { 0 };
    struct error err = { 0 };
    json_t *node = worker->batch->order.node;
    json_auto_t *result = worker->stopped_by ? NULL : answer_line(worker, line, &err);
    buffer_add(&message, &reply, sizeof(reply));
    if (result && node)
        json_object_set(result, "node", node);
    if (result)
        reply.answer = result_write(result, line, &message);
    else
        buffer_add(&message, &err, sizeof(err));
    reply.size = message.size - sizeof(reply);
    reply.signal = worker->stopped_by;
    memcpy(message.data, &reply, sizeof(reply));
    return write_all(worker->socket, message.data, message.size);
}

static void prepare(struct line_worker *worker)
{
    struct sandbox_options options = worker->batch->order.job;
    options.own_paths = &worker->batch->own_paths;
    options.destination = NULL;
    if (!worker->spare && !worker->stopped_by && worker->misses < MOST_MISSES)
        worker->spare = sandbox_prepare(&options);
}

/* A pause signals the worker of each prepared sandbox. */
static int hold_spare(struct line_worker *worker)
{
    struct pollfd waits[] = { { worker->socket, POLLIN, 0 },
                              { worker->batch->order.job.signal_fd, POLLIN, 0 } };
    struct error told_by_the_pool;
    if (!worker->spare || poll(waits, ARRAY_LEN(waits), -1) < 0 || waits[0].revents)
        return 0;
    return sandbox_discard(&worker->spare, &told_by_the_pool);
}

int worker_serve(const struct batch *batch, int socket, bool replies_early)
{
    struct line_worker worker = { .batch = batch,
                                  .socket = socket,
                                  .replies_early = replies_early };
    struct worker_request request;
    bool left_a_spare = false;
    while (read_full(socket, &request, sizeof(request)) == sizeof(request)) {
        AUTO_FREE char *text = xcalloc(request.size + 1, 1);
        if (read_full(socket, text, request.size) != (ssize_t)request.size)
            break;
        /* Signals are taken first: the batch shuts its socket before it signals, so the check below
         * sees it. */
        take_signals(&worker);
        if (is_cancelled(&worker))
            break;
        if (!request.number)
            prepare(&worker);
        else if (serve_line(&worker, &(struct batch_line){ request.number, text, request.size }) <
                 0)
            break;
        left_a_spare |= hold_spare(&worker) < 0;
    }
    struct error told_by_the_pool;
    return sandbox_discard(&worker.spare, &told_by_the_pool) < 0 || left_a_spare;
}
