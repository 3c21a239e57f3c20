/* `session get`: the gate, on a job that is frozen and will go on. */
#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "formats/json_text.h"
#include "job/outputs.h"
#include "job/session/keeper.h"
#include "job/steps.h"
#include "secrets/secrets.h"

static void keep_notice(void *context, const char *text)
{
    strings_add(context, text);
}

static void *pass_gate(void *context)
{
    struct fetch *fetch = context;
    if (gate_collect(&fetch->order, &fetch->result, &fetch->failure) == 0)
        gate_release(&fetch->order, &fetch->result, &fetch->failure);
    eventfd_write(fetch->done_fd, 1);
    return NULL;
}

static int find_part(const struct gate_order *order, struct error *err)
{
    AUTO_CLOSE int part =
        order->part ? open_beneath(order->source_fd, order->part, O_PATH | O_NOFOLLOW, 0) : -1;
    if (!order->part || part >= 0)
        return 0;
    error_errno(err, "get %s", order->part);
    return error_advise(
        err, "%s", err->code == ELOOP ? "no link is followed" : "give a path from " JOB_WORKSPACE);
}

static int begin(struct keeper *keeper, struct fetch *fetch, struct error *err)
{
    struct boundary *boundary = keeper->job.boundary;
    struct gate_order *order = &fetch->order;
    if (!(fetch->frozen_by = boundary->kind->freeze(boundary, fetch->caller->details.path, err)))
        return error_context(err, "released nothing, as the job could not be frozen");
    if ((order->source_fd = boundary->kind->open_workspace(boundary, err)) < 0 ||
        find_part(order, err) < 0 ||
        (order->destination_fd = gate_open_destination(order->destination, err)) < 0)
        return -1;
    if ((fetch->done_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
        (order->cancel_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
        (errno = pthread_create(&fetch->thread, NULL, pass_gate, fetch)))
        return error_errno(err, "start the gate");
    return 0;
}

/* Time that a call spent frozen is not its own. */
static void end(struct keeper *keeper, struct fetch *fetch)
{
    int *fds[] = { &fetch->done_fd, &fetch->order.source_fd, &fetch->order.destination_fd,
                   &fetch->order.cancel_fd };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    keeper->job.boundary->kind->thaw(keeper->job.boundary);
    VECTOR_EACH (caller, &keeper->callers)
        (*caller)->call.deadline += clock_steady_ms() - fetch->began_ms;
    gate_result_free(&fetch->result);
    fetch->caller = NULL;
}

int fetch_start(struct keeper *keeper, struct caller *caller, struct error *err)
{
    struct details *details = &caller->details;
    struct fetch *fetch = &keeper->fetch;
    if (!details->path || !details->destination)
        return error_set(err, "the request names no path or no destination");
    /* The session owes them at its end, and not now. */
    strings_free(&details->rules.require);
    *fetch = (struct fetch){ .caller = caller,
                             .done_fd = -1,
                             .began_ms = clock_steady_ms(),
                             .order = job_make_gate_order(&keeper->job, details->destination) };
    struct gate_order *order = &fetch->order;
    order->source = SOURCE_FOLDER;
    order->part = *details->path ? details->path : NULL;
    order->rules = &details->rules;
    order->cancel_fd = -1;
    order->held = HELD_STAYS_IN_SOURCE;
    fetch->notifier = (struct notifier){ keep_notice, &fetch->notices };
    order->notifier = &fetch->notifier;
    /* One path is a release like any other, also into the folder that it came from. */
    if (order->part) {
        order->in_place = false;
        order->way = WAY_FILE_BY_FILE;
    }
    if (begin(keeper, fetch, err) == 0)
        return 0;
    end(keeper, fetch);
    return -1;
}

void fetch_cancel(const struct fetch *fetch)
{
    eventfd_write(fetch->order.cancel_fd, 1);
}

static void note_fetch(struct keeper *keeper, const struct fetch *fetch, const json_t *outputs)
{
    const struct details *details = &fetch->caller->details;
    json_int_t counts[2] = { 0 };
    VECTOR_EACH (output, &fetch->result.outputs)
        counts[output->verdict == OUTPUT_RELEASED] += !S_ISDIR(output->mode);
    AUTO_FREE char *path = secret_mask(*details->path ? details->path : ".");
    history_add_outputs(&keeper->history, outputs);
    history_add(keeper, "get", clock_wall_ms(),
                json_pack("{so ss so sI sI}", "path", json_text(path), "frozen_by",
                          fetch->frozen_by, "allowed", command_json(&details->allowed), "released",
                          counts[1], "held", counts[0]));
}

void fetch_finish(struct keeper *keeper)
{
    struct fetch *fetch = &keeper->fetch;
    struct caller *caller = fetch->caller;
    const struct gate_result *result = &fetch->result;
    pthread_join(fetch->thread, NULL);
    if (!*fetch->failure.text && fetch->order.part && !result->outputs.count)
        error_set(&fetch->failure,
                  "%s is not among the outputs that this session keeps; add --keep",
                  fetch->order.part);
    bool failed = *fetch->failure.text || gate_failed_any(result);
    json_t *answer = answer_new(failed ? STATUS_FAILED : gate_held_any(result) ? STATUS_HELD : 0);
    VECTOR_EACH (notice, &fetch->notices)
        answer_add_notice(answer, *notice);
    strings_free(&fetch->notices);
    gate_summarize(result, &(struct notifier){ answer_add_notice, answer });
    if (*fetch->failure.text)
        answer_add_notice(answer, fetch->failure.text);
    json_object_set_new(answer, "outputs", outputs_json(&result->outputs));
    int own_input = job_own_input(keeper->job.order.plan, result->destination);
    if (own_input >= 0)
        gate_note_released(&keeper->job.inputs, (unsigned)own_input, result);
    note_fetch(keeper, fetch, json_object_get(answer, "outputs"));
    end(keeper, fetch);
    caller_answer(caller, answer);
}
