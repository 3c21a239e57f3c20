#include "job/job.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "formats/json_text.h"
#include "gate/changes/turn.h"
#include "job/outputs.h"
#include "job/reap.h"
#include "job/steps.h"
#include "record/log.h"

static int build(struct job *job, struct error *err)
{
    struct console *console = &job->console;
    if (console_open(console, err) < 0)
        return -1;
    struct boundary_streams streams = { .terminal = console->terminal_streams };
    memcpy(streams.fds, console->job_fds, sizeof(streams.fds));
    if (job->boundary->kind->begin(job->boundary, &streams, err) < 0 ||
        job_take_lease(job, err) < 0 || job->boundary->kind->build(job->boundary, err) < 0)
        return -1;
    return job_note_traces(job, err);
}

static int start(struct job *job, struct error *err)
{
    struct boundary *boundary = job->boundary;
    if (boundary->order.wants_workspace)
        job_note_git_indexes(job);
    job_make_environment(job);
    job->may_have_run = true;
    if (boundary->kind->start(boundary, job->order.command, &job->variables, err) < 0)
        return -1;
    job->ran = true;
    if (boundary->facts.engine.description)
        job->console.input.read_by_job = &boundary->usage.input_read;
    struct attendant *attendant = job->order.attendant;
    if (attendant && attendant->begin(attendant, take_fd(&job->console.input.sink),
                                      take_fd(&job->console.streams[0].source), err) < 0)
        return -1;
    console_connect(&job->console, take_fd(&boundary->terminal_fd));
    if (job->console.terminal_streams)
        boundary->kind->resume(boundary);
    return job_connect_network(job, err) < 0 ? -1 : job_note_traces(job, err);
}

static void stop(struct job *job)
{
    struct attendant *attendant = job->order.attendant;
    if (job->order.on_exit && job->outcome.status == OUTCOME_EXITED)
        job->order.on_exit(job->order.context);
    if (attendant)
        attendant->withdraw(attendant);
    if (job->boundary)
        job->stopped = job->boundary->kind->stop(job->boundary, &job->outcome.reason);
    if (!job->cut_ms)
        job_end_network(job);
    if (attendant)
        attendant->collect(attendant);
    console_collect(&job->console);
    job_settle(job);
}

static void destroy(struct job *job)
{
    if (job->boundary)
        job->boundary->kind->destroy(job->boundary, &job->cleanup);
    for (int i = 0; !job->boundary && i < CLEANUP_CHECK_COUNT; i++)
        if (i != CLEANUP_CREDENTIALS)
            job->cleanup.checks[i] = observe(VERDICT_PASS, "nothing was made");
    if (job->helper_survived)
        job->cleanup.checks[CLEANUP_NETWORK] = observe(VERDICT_FAIL, "the broker outlived SIGKILL");
    close_fd(&job->slot_fd);
}

static void copy_record(struct job *job, const struct buffer *text)
{
    int fd = job->order.record_fd;
    if (fd < 0 || write_all(fd, text->data, text->size) == 0)
        return;
    notify(job->order.notifier, "cannot write the --record file: %s", strerror(errno));
    job->incomplete = true;
}

/* The lease stays, for gc, if the record cannot be stored or something is left to remove. */
static void close_record(struct job *job)
{
    const struct state *state = job->order.state;
    AUTO_BUFFER struct buffer text = { 0 };
    struct error err;
    job->record = job_record(job);
    json_write_line(job->record, &text);
    copy_record(job, &text);
    if (cleanup_needs_retry(&job->cleanup))
        lease_close(&job->lease);
    bool stored = state && lease_settle(state, &job->lease, job->id.text, &text, &err) == 0;
    if (stored && log_add_job(state, job->record, text.data, text.size, &err) < 0)
        notify(job->order.notifier, "%s", err.text);
    if (stored || !job->ran) {
        lease_end(&job->lease);
        return;
    }
    job_note_end(job, true);
    notify(job->order.notifier, "%s", err.text);
    job->incomplete = true;
}

void job_run(const struct job_order *order, struct job *job)
{
    uint64_t now = clock_wall_ms();
    *job = (struct job){
        .order = *order,
        .id = *order->id.text ? order->id : job_id_new(now),
        .started_ms = now,
        .slot_fd = -1,
        .destination_fd = -1,
        .lease = NO_LEASE,
        .egress = NO_EGRESS,
        .outcome = { .status = OUTCOME_REFUSED, .exit_code = -1 },
    };
    struct error *err = &job->outcome.reason;
    console_prepare(&job->console, &order->console,
                    order->plan ? order->plan->limits.of[LIMIT_OUTPUT] : 0);
    if (order->state && !order->reaped_lately)
        turns_mend(order->state, order->notifier);
    if (!order->plan) {
        *err = *order->refusal;
    } else if (job_vet_secrets(job, err) == 0 && job_list_inputs(job, err) == 0 &&
               job_admit(job, err) == 0 && job_prepare_outputs(job, err) == 0 &&
               job_prepare_network(job, err) == 0) {
        job->outcome.status = OUTCOME_ERROR;
        if (build(job, err) == 0 && job_copy_inputs(job, &job->boundary->feed, err) == 0 &&
            start(job, err) == 0)
            job_supervise(job);
    }
    stop(job);
    job_pass_gate(job);
    destroy(job);
    close_record(job);
}

void job_free(struct job *job)
{
    if (job->boundary)
        job->boundary->kind->free(job->boundary);
    console_close(&job->console);
    image_close(&job->own_image);
    lease_close(&job->lease);
    close_fd(&job->destination_fd);
    egress_free(&job->egress);
    credentials_free(job->credentials);
    provisions_free(&job->provisions);
    manifest_free(&job->inputs);
    strings_free(&job->left_out);
    strings_free(&job->variables);
    strings_free(&job->shown_command);
    gate_result_free(&job->gate);
    json_decref(job->record);
}
