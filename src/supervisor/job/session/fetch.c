/* A session's releases and lists of changes: the gate, on a job that is frozen and will go on. */
#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

static void *pass_gate(void *context)
{
    struct fetch *fetch = context;
    if (fetch->caller->kind == REQUEST_READ)
        gate_judge_file(&fetch->order, &fetch->result, &fetch->failure);
    else if (!fetch->order.destination)
        fetch->answer.result.parts[RESULT_CHANGES] = list_changes(fetch->order, &fetch->failure);
    else if (is_review(fetch->caller))
        review_pass_gate(fetch);
    else if (gate_collect(&fetch->order, &fetch->result, &fetch->failure) == 0)
        gate_release(&fetch->order, &fetch->result, &fetch->failure);
    close(fetch->busy_fd);
    return NULL;
}

static int find_part(const struct gate_order *order, struct error *err)
{
    AUTO_CLOSE int part =
        order->part ? work_tree_open(gate_source(order), order->part, O_PATH | O_NOFOLLOW) : -1;
    if (!order->part || part >= 0)
        return 0;
    error_errno(err, "get %s", order->part);
    return error_advise(err, "%s",
                        err->number == ELOOP ? "no link is followed"
                                             : "give a path from " JOB_WORKSPACE);
}

int fetch_launch(struct fetch *fetch, struct error *err)
{
    fetch->notifier = answer_notifier(&fetch->answer);
    fetch->order.notifier = &fetch->notifier;
    int ends[2];
    if ((fetch->order.cancel_fd = eventfd(0, EFD_CLOEXEC)) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "start the gate");
    fetch->done_fd = ends[0];
    fetch->busy_fd = ends[1];
    if (!(errno = pthread_create(&fetch->thread, NULL, pass_gate, fetch)))
        return 0;
    close_fd(&fetch->busy_fd);
    return error_errno(err, "start the gate");
}

static int begin(struct session *session, struct fetch *fetch, struct error *err)
{
    struct boundary *boundary = session->job.boundary;
    struct gate_order *order = &fetch->order;
    AUTO_FREE char *stored =
        order->part ? boundary_stored_path(&session->plan, order->part) : xstrdup("");
    if (!(fetch->frozen_by = boundary->kind->freeze(boundary, stored, err)))
        return error_context(err, "released nothing, as the job could not be frozen");
    if (job_open_source(&session->job, order, err) < 0 || find_part(order, err) < 0 ||
        (order->destination &&
         (order->destination_fd = place_open_destination(order->destination, err)) < 0))
        return -1;
    return fetch_launch(fetch, err);
}

void fetch_end(struct session *session, struct fetch *fetch)
{
    int *fds[] = { &fetch->done_fd, &fetch->order.destination_fd, &fetch->order.cancel_fd };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    job_close_source(&fetch->order);
    if (fetch->caller->kind != REQUEST_READ) {
        session->job.boundary->kind->thaw(session->job.boundary);
        calls_postpone(session, clock_steady_ms() - fetch->began_ms);
    }
    answer_free(&fetch->answer);
    gate_result_free(&fetch->result);
    fetch->caller = NULL;
}

int fetch_start(struct session *session, struct caller *caller, struct error *err)
{
    struct details *details = &caller->details;
    struct fetch *fetch = &session->fetch;
    if (!details->path || (caller->kind != REQUEST_CHANGES) != (details->destination != NULL))
        return error_set(err, "the request names no path or no destination");
    if (!*details->path && project_is_at(&session->plan.project, details->destination)) {
        free(details->destination);
        details->destination = xstrdup(session->plan.project.top);
    }
    /* Required outputs are checked when the session ends, not at each release. */
    strings_free(&details->rules.require);
    *fetch = (struct fetch){ .caller = caller,
                             .done_fd = -1,
                             .began_ms = clock_steady_ms(),
                             .order = job_make_gate_order(&session->job, details->destination) };
    struct gate_order *order = &fetch->order;
    order->source = SOURCE_FOLDER;
    order->part = *details->path ? details->path : NULL;
    order->rules = &details->rules;
    order->cancel_fd = -1;
    order->held = HELD_STAYS_IN_SOURCE;
    /* One path is a release like any other, also into the folder that it came from. */
    if (order->part) {
        order->in_place = false;
        order->way = WAY_FILE_BY_FILE;
    }
    if (begin(session, fetch, err) == 0)
        return 0;
    fetch_end(session, fetch);
    return -1;
}

void fetch_cancel(const struct fetch *fetch)
{
    eventfd_write(fetch->order.cancel_fd, 1);
}

static void note_fetch(struct session *session, const struct fetch *fetch, const json_t *outputs)
{
    const struct details *details = &fetch->caller->details;
    json_int_t counts[2] = { 0 };
    VECTOR_EACH (output, &fetch->result.outputs)
        counts[output->verdict == OUTPUT_RELEASED] += !S_ISDIR(output->mode);
    AUTO_FREE char *path = secret_mask(*details->path ? details->path : ".");
    history_add_outputs(&session->history, outputs);
    history_add(session, "get", clock_wall_ms(),
                json_pack("{so ss* so sI sI}", "path", json_text(path), "frozen_by",
                          fetch->frozen_by, "allowed", command_json(&details->allowed), "released",
                          counts[1], "held", counts[0]));
}

static void note_released(struct job *job, unsigned own_input, const struct gate_result *gate)
{
    struct gate_order upper = { .source_fd = -1 };
    struct error unused;
    if (job->inputs.is_layered)
        job_open_source(job, &upper, &unused);
    gate_note_released(&job->inputs.manifest, own_input, job->options.plan->project.repository,
                       gate_source(&upper), gate);
    job_close_source(&upper);
    job_note_for_rescue(job);
}

static void settle_release(struct session *session, struct fetch *fetch)
{
    const struct gate_result *gate = &fetch->result;
    struct sandbox_result *result = &fetch->answer.result;
    if (!*fetch->failure.text && fetch->order.part && !gate->outputs.count) {
        error_set(&fetch->failure, "%s is not among the outputs that this session keeps",
                  fetch->order.part);
        error_classify(&fetch->failure, ERROR_REFUSED, REMEDY_KEEP_MORE, NULL);
    }
    result->status = gate_failed_any(gate) ? STATUS_FAILED : gate_held_any(gate) ? STATUS_HELD : 0;
    result->parts[RESULT_OUTPUTS] = outputs_json(&gate->outputs);
    gate_summarize(gate, &fetch->notifier);
    int own_input = input_in_place(&session->plan, gate->destination);
    if (own_input >= 0)
        note_released(&session->job, (unsigned)own_input, gate);
    note_fetch(session, fetch, result->parts[RESULT_OUTPUTS]);
}

void fetch_finish(struct session *session)
{
    struct fetch *fetch = &session->fetch;
    struct caller *caller = fetch->caller;
    pthread_join(fetch->thread, NULL);
    if (is_review(caller))
        review_settle(session, fetch);
    if (fetch->order.destination && caller->kind != REQUEST_REVIEW)
        settle_release(session, fetch);
    if (caller->kind == REQUEST_READ) {
        read_settle(fetch);
        note_fetch(session, fetch, fetch->answer.result.parts[RESULT_OUTPUTS]);
    }
    if (*fetch->failure.text)
        answer_fail(&fetch->answer, &fetch->failure);
    AUTO_ANSWER struct answer answer = fetch->answer;
    fetch->answer = (struct answer){ 0 };
    fetch_end(session, fetch);
    caller_answer(caller, &answer);
}
