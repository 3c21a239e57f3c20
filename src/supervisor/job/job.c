#include "supervisor/job/job.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/job/ask.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"
#include "supervisor/record/log.h"
#include "supervisor/workspace/git_settings.h"

static void provide_home_files(struct job *job)
{
    VECTOR_EACH (file, &job->options.plan->home) {
        AUTO_FREE char *path = xformat(JOB_HOME "/%s", file->path);
        buffer_add_text(provide_file(&job->provisions, path), file->text);
    }
}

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
    job_note_for_rescue(job);
    job_make_environment(job);
    job->may_have_run = true;
    if (boundary->kind->start(boundary, job->options.only_command->words, &job->variables, err) < 0)
        return -1;
    job->ran = true;
    if (boundary->facts.engine.description)
        job->console.input.read_by_job = &boundary->usage.input_read;
    if (job->session && session_begin(job->session, take_fd(&job->console.input.sink),
                                      take_fd(&job->console.streams[0].source), err) < 0)
        return -1;
    console_connect(&job->console, take_fd(&boundary->terminal_fd));
    if (job->console.terminal_streams)
        boundary->kind->resume(boundary);
    /* What a prepared session loads has no network, since there is no record to show it yet. */
    if (!job->options.is_prepared && job_connect_network(job, err) < 0)
        return -1;
    return job_note_traces(job, err);
}

static void stop(struct job *job)
{
    if (job->stage >= JOB_ENDED)
        return;
    job->stage = JOB_ENDED;
    if (job->outcome.status == OUTCOME_EXITED)
        notify_send(job->options.notifier, (struct event){ EVENT_EXIT });
    if (job->session)
        session_withdraw(job->session);
    if (job->boundary)
        job->stopped = job->boundary->kind->stop(job->boundary, &job->outcome.reason);
    if (job->boundary && job->options.is_prepared)
        boundary_drop_sockets(job->boundary, 0);
    if (!job->cut_ms)
        job_end_network(job);
    if (job->session)
        session_collect(job->session);
    console_collect(&job->console);
    job_look_last(job);
    job_settle(job);
}

static void destroy(struct job *job)
{
    job_end_holder(job);
    if (job->may_have_run &&
        (job->options.plan->scratch == SCRATCH_DISK || job->has_tried_holder) && !job->work_stays)
        rescue_forget(job->options.state, job->id.text);
    if (job->boundary)
        job->boundary->kind->destroy(job->boundary, &job->cleanup);
    for (int i = 0; !job->boundary && i < CLEANUP_CHECK_COUNT; i++)
        if (i != CLEANUP_CREDENTIALS)
            job->cleanup.checks[i] = observe(VERDICT_PASS, "nothing was made");
    job_prove_network_gone(job, &job->cleanup.checks[CLEANUP_NETWORK]);
    ask_forget(&job->lease);
    job_leave_caches(job);
    close_fd(&job->slot_fd);
}

void job_copy_record(struct job *job, const struct buffer *text)
{
    int fd = job->options.record_fd;
    if (fd < 0 || write_all(fd, text->data, text->size) == 0)
        return;
    notify(job->options.notifier, "cannot write the --record file: %s", strerror(errno));
    job->incomplete = true;
}

/* The lease stays, for gc, if the record cannot be stored or something is left to remove. */
static void close_record(struct job *job)
{
    const struct state *state = job->options.state;
    AUTO_BUFFER struct buffer text = { 0 };
    struct error err;
    if (job->options.is_prepared && cleanup_verdict(&job->cleanup) == VERDICT_PASS) {
        lease_end(&job->lease);
        return;
    }
    if (job->options.is_prepared)
        lease_promote(state, &job->lease, &err);
    job->record = job_record(job);
    json_write_line(job->record, &text);
    job_copy_record(job, &text);
    if (cleanup_needs_retry(&job->cleanup))
        lease_close(&job->lease);
    bool stored = state && lease_settle(state, &job->lease, job->id.text, &text, &err) == 0;
    if (stored && log_add_job(state, job->record, text.data, text.size, &err) < 0)
        notify_error(job->options.notifier, &err);
    if (stored || !job->ran) {
        lease_end(&job->lease);
        return;
    }
    job_note_end(job, !job->work_stays);
    notify_error(job->options.notifier, &err);
    job->incomplete = true;
}

struct console_options console_options_for(const struct sandbox_command *command, int log_fd)
{
    bool is_apart = command->capture && !command->reads_stdin;
    return (struct console_options){ .input_fd = command->reads_stdin ? STDIN_FILENO : -1,
                                     .output_fds = { is_apart ? -1 : STDOUT_FILENO,
                                                     is_apart ? -1 : STDERR_FILENO },
                                     .capture = command->capture,
                                     .log_fd = log_fd,
                                     .input = command->input };
}

static int bring_inputs(struct job *job, struct error *err)
{
    struct boundary *boundary = job->boundary;
    if (inputs_copy(&job->inputs, &boundary->feed, err) < 0)
        return -1;
    int layered = job->inputs.is_layered
                      ? boundary->kind->layer(boundary, &job->inputs.layer.hidden, err)
                      : 1;
    return layered ? MIN(layered, 0) : inputs_copy_rest(&job->inputs, &boundary->feed, err);
}

/* What can refuse a job comes first, so that a refusal has nothing to clean up. */
static int prepare(struct job *job, struct error *err)
{
    const struct plan *plan = job->options.plan;
    const struct boundary_kind *kind = boundary_kind_named(plan->isolation);
    job->inputs.may_layer = kind && kind->layer;
    if (job_vet_secrets(job, err) < 0 || inputs_list(&job->inputs, err) < 0)
        return -1;
    if (job->options.is_prepared && job->inputs.is_layered && !job->session)
        return error_set(err, "no file can be added beneath an overlay");
    if (job_admit(job, err) < 0 || job_prepare_outputs(job, err) < 0 ||
        job_prepare_network(job, err) < 0)
        return -1;
    if (plan->project.top && git_provide_settings(&plan->project, &job->provisions, err) < 0)
        return -1;
    provide_home_files(job);
    job->outcome.status = OUTCOME_ERROR;
    if (build(job, err) < 0 || bring_inputs(job, err) < 0)
        return -1;
    return job->options.is_prepared ? job->boundary->kind->prepare(job->boundary, err) : 0;
}

void job_create(struct job *job, const struct sandbox_options *options, struct session *session)
{
    uint64_t now = clock_wall_ms();
    const struct plan *plan = options->plan;
    *job = (struct job){
        .options = *options,
        .session = session,
        .id = *options->id.text ? options->id : job_id_new(now),
        .key = NO_KEY,
        .started_ms = now,
        .prepared_ms = options->is_prepared ? now : 0,
        .slot_fd = -1,
        .destination_fd = -1,
        .holder_fd = -1,
        .mount_watch.cancel_fd = -1,
        .lease = NO_LEASE,
        .egress = NO_EGRESS,
        .inbound = NO_INBOUND,
        .publisher = NO_PUBLISHER,
        .inputs = { plan, options->files, &job->options },
        .outcome = { .status = OUTCOME_REFUSED, .exit_code = -1 },
    };
    struct error *err = &job->outcome.reason;
    struct console_options streams = console_options_for(options->only_command, options->log_fd);
    streams.limit_refills = plan && plan->output_is_default;
    console_prepare(&job->console, &streams, plan ? plan->limits.of[LIMIT_OUTPUT] : 0);
    if (!plan)
        *err = *options->refusal;
    else if (options->key && once_claim(job, err) < 0)
        job->options.plan = NULL;
    if (job->stage == JOB_DESTROYED)
        return;
    if (options->state && !options->reaped_lately)
        turns_mend(options->state, options->notifier);
    if (job->options.plan && prepare(job, err) == 0)
        job->stage = JOB_READY;
}

int job_put(struct job *job, struct inputs *added, struct error *err)
{
    if (inputs_list(added, err) < 0)
        return -1;
    VECTOR_EACH (entry, &added->manifest) {
        const struct manifest_entry *known = manifest_find(&job->inputs.manifest, entry->path);
        if (known && !(S_ISDIR(known->mode) && S_ISDIR(entry->mode)))
            return error_set(err, "the sandbox has %s already", entry->path);
    }
    if (inputs_copy(added, &job->boundary->feed, err) < 0)
        return -1;
    VECTOR_EACH (entry, &added->manifest)
        entry->input = INPUT_PUT;
    manifest_merge(&job->inputs.manifest, &added->manifest);
    return 0;
}

void job_exec(struct job *job)
{
    if (job->stage == JOB_READY && start(job, &job->outcome.reason) == 0)
        job_supervise(job);
    stop(job);
}

void job_release(struct job *job)
{
    if (job->stage == JOB_READY)
        outcome_set_killed(&job->outcome, SIGKILL, "the sandbox was destroyed before its command");
    stop(job);
    if (job->stage != JOB_ENDED)
        return;
    job->stage = JOB_RELEASED;
    if (!job->options.is_prepared)
        job_pass_gate(job);
}

void job_destroy(struct job *job)
{
    job_release(job);
    if (job->stage != JOB_RELEASED)
        return;
    job->stage = JOB_DESTROYED;
    destroy(job);
    close_record(job);
    once_settle(job);
}

void job_free(struct job *job)
{
    if (job->boundary)
        job->boundary->kind->free(job->boundary);
    console_close(&job->console);
    image_close(&job->own_image);
    strings_free(&job->hidden_in_system);
    lease_close(&job->lease);
    close_fd(&job->destination_fd);
    egress_free(&job->egress);
    publish_free(&job->publisher);
    json_decref(job->late_grants);
    credentials_free(job->credentials);
    provisions_free(&job->provisions);
    key_close(&job->key);
    late_files_free(&job->late);
    inputs_free(&job->inputs);
    free(job->caches.items);
    strings_free(&job->variables);
    strings_free(&job->shown_command);
    gate_result_free(&job->gate);
    json_decref(job->record);
}
