#include "batch/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "batch/task.h"
#include "formats/json_text.h"
#include "job/steps.h"
#include "record/pause.h"
#include "secrets/secrets.h"

/* Looking for orphans opens the lease of every other worker's job. */
#define REAP_EVERY_MS 1000

struct worker {
    const struct batch *batch;
    int socket;
    bool replies_early;
    uint64_t reap_at;
    int stopped_by; /* a signal that was meant for the whole batch */
};

/* A `cordon kill` that comes between two jobs was for the first. */
static void take_signals(struct worker *worker)
{
    int fd = worker->batch->order.job.signal_fd;
    struct signalfd_siginfo info;
    while (is_readable(fd) && read(fd, &info, sizeof(info)) == sizeof(info))
        if (info.ssi_signo != SIGNAL_KILL_JOB)
            worker->stopped_by = (int)info.ssi_signo;
}

static bool is_dismissed(const struct worker *worker)
{
    return poll(&(struct pollfd){ worker->socket, POLLRDHUP, 0 }, 1, 0) != 0;
}

static void keep_notice(void *notices, const char *text)
{
    AUTO_FREE char *masked = secret_mask(text);
    json_array_append_new(notices, json_text(masked));
}

static void reply_early(void *context)
{
    const struct worker *worker = context;
    static const struct worker_reply reply = { .early = true };
    write_all(worker->socket, &reply, sizeof(reply));
}

static int open_input(const struct buffer *input, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("stdin", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, input->data, input->size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "make the job's stdin");
    return take_fd(&fd);
}

static bool is_disks_fault(int cause)
{
    return cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EROFS;
}

/* The errno of a disk that would not take what the job left, or 0. A failure that the job can
 * cause by itself, as with a name that is too long, would come back at every run. */
static int disk_failure(const struct job *job)
{
    struct statvfs room;
    VECTOR_EACH (output, &job->gate.outputs)
        if (is_disks_fault(output->failure))
            return output->failure;
    if (!job->ran && is_disks_fault(job->outcome.reason.code))
        return job->outcome.reason.code;
    bool state_is_full = job->incomplete && fstatvfs(job->order.state->fd, &room) == 0 &&
                         (room.f_bavail * room.f_frsize < MIB || (room.f_files && !room.f_favail));
    return state_is_full ? ENOSPC : 0;
}

/* A job that the batch's own end, a full disk or a pause cut short says nothing of its line. */
static int check_counts(struct worker *worker, const struct job *job, struct error *err)
{
    if (job->interrupted_by && job->interrupted_by != SIGNAL_KILL_JOB)
        worker->stopped_by = job->interrupted_by;
    take_signals(worker);
    if (worker->stopped_by || ((job->interrupted_by || job->incomplete) && is_dismissed(worker)))
        return error_set(err, "the batch was stopped");
    int failure = worker->batch->order.results_path ? disk_failure(job) : 0;
    if (failure)
        return error_set(
            err, "cannot keep what a job left: %s; make room, and run the same command to go on",
            strerror(failure));
    if (job->outcome.status == OUTCOME_REFUSED || job->cut_ms || job->incomplete)
        return pause_refuse(job->order.state, "the rest of the batch", err);
    return 0;
}

/* What cordon could not do of its own part; or NULL. */
static const char *trouble_of(const struct job *job)
{
    if (cleanup_verdict(&job->cleanup) != VERDICT_PASS)
        return "cannot prove that the job is gone; see the record's cleanup";
    if (job->incomplete)
        return "something of the job's could not be kept; see the notices";
    bool failed = job->outcome.status == OUTCOME_ERROR && job->outcome.exit_code < 0;
    return failed || job->outcome.status == OUTCOME_REFUSED ? job->outcome.reason.text : NULL;
}

static json_t *run_job(struct worker *worker, struct job_order order, const struct batch_line *line,
                       struct error *err)
{
    json_auto_t *notices = json_array();
    json_t *result = NULL;
    struct notifier notifier = { keep_notice, notices };
    struct job job;
    order.notifier = &notifier;
    order.on_exit = worker->replies_early ? reply_early : NULL;
    order.context = worker;
    order.reaped_lately = clock_steady_ms() < worker->reap_at;
    if (!order.reaped_lately)
        worker->reap_at = clock_steady_ms() + REAP_EVERY_MS;
    job_run(&order, &job);
    int status = job_conclude(&job);
    if (check_counts(worker, &job, err) == 0) {
        result = job_result(&job);
        json_object_set_new(result, "status", json_integer(status));
        json_object_set(result, "notices", notices);
        if (worker->batch->terms)
            json_object_set(json_object_get(result, "record"), RESULT_TERMS, worker->batch->terms);
        if (trouble_of(&job))
            result_set_error(result, line, trouble_of(&job));
    }
    job_free(&job);
    return result;
}

static json_t *run_task(struct worker *worker, const struct task *task,
                        const struct batch_line *line, struct error *err)
{
    struct job_order order = worker->batch->order.job;
    AUTO_CLOSE int input = -1;
    if (task->input.size && (input = open_input(&task->input, err)) < 0)
        return NULL;
    AUTO_FREE char *destination =
        order.destination ? xformat("%s/%" PRIu64, order.destination, line->number) : NULL;
    /* It borrows all but its limits. */
    struct plan plan = *order.plan;
    plan.limits = task->limits;
    order.plan = &plan;
    order.command = &task->command;
    order.files = &task->files;
    order.own_paths = &worker->batch->own_paths;
    order.destination = destination;
    order.console = (struct console_options){ input, { -1, -1 }, .capture = true, .log_fd = -1 };
    json_t *result = run_job(worker, order, line, err);
    if (result && task->id)
        json_object_set(result, "id", task->id);
    /* This takes only an empty one. */
    if (destination)
        rmdir(destination);
    return result;
}

/* NULL if the batch cannot go on. */
static json_t *answer_line(struct worker *worker, const struct batch_line *line, struct error *err)
{
    AUTO_TASK struct task task = { 0 };
    if (task_read(line, &worker->batch->order.job.plan->limits, &task, err) == 0)
        return run_task(worker, &task, line, err);
    json_t *result = result_without_job(task.id);
    result_set_error(result, line, err->text);
    return result;
}

static int serve_line(struct worker *worker, const struct batch_line *line)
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
        buffer_add_text(&message, err.text);
    reply.size = message.size - sizeof(reply);
    reply.signal = worker->stopped_by;
    memcpy(message.data, &reply, sizeof(reply));
    return write_all(worker->socket, message.data, message.size);
}

void worker_serve(const struct batch *batch, int socket, bool replies_early)
{
    struct worker worker = { .batch = batch, .socket = socket, .replies_early = replies_early };
    struct worker_request request;
    while (read_full(socket, &request, sizeof(request)) == sizeof(request)) {
        AUTO_FREE char *text = xcalloc(request.size + 1, 1);
        if (read_full(socket, text, request.size) != (ssize_t)request.size)
            return;
        /* In this order, since the batch shuts its side before it signals. */
        take_signals(&worker);
        if (is_dismissed(&worker) ||
            serve_line(&worker, &(struct batch_line){ request.number, text, request.size }) < 0)
            return;
    }
}
