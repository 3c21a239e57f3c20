#include "job/outputs.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "gate/changes/git_index.h"
#include "gate/changes/turn.h"
#include "job/steps.h"

static bool is_top_folder(const struct path_grant *input)
{
    return input->is_folder && !*input->target;
}

int job_own_input(const struct plan *plan, const char *destination)
{
    for (size_t i = 0; destination && i < plan->inputs.count; i++)
        if (is_top_folder(&plan->inputs.items[i]) &&
            strcmp(plan->inputs.items[i].source, destination) == 0)
            return (int)i;
    return -1;
}

int job_prepare_outputs(struct job *job, struct error *err)
{
    const struct job_order *order = &job->order;
    if (!order->destination && !order->attendant)
        return 0;
    bool may_all_wait = order->attendant || job_own_input(order->plan, order->destination) >= 0;
    if (change_store_check(order->state, may_all_wait && order->plan->outputs.quarantine, err) < 0)
        return -1;
    if (order->destination)
        job->destination_fd = gate_open_destination(order->destination, err);
    return order->destination && job->destination_fd < 0 ? -1 : 0;
}

void job_note_git_indexes(struct job *job)
{
    VECTOR_EACH (entry, &job->inputs) {
        struct digest digest;
        AUTO_CLOSE int fd =
            git_index_path(entry->path) ? job_open_original(job->order.plan, entry) : -1;
        if (fd >= 0 && digest_of_file(fd, &digest) == 0 && digest_equal(&digest, &entry->digest))
            entry->staged = staged_files_of(entry->path, fd, 0, entry->size);
    }
}

struct gate_order job_make_gate_order(struct job *job, const char *destination)
{
    const struct job_order *order = &job->order;
    int own_input = job_own_input(order->plan, destination);
    return (struct gate_order){
        .source = SOURCE_WORKSPACE,
        .source_fd = -1,
        .inputs = &job->inputs,
        .open_input = job_open_original,
        .context = order->plan,
        .rules = &order->plan->outputs,
        .destination = destination,
        .destination_fd = -1,
        .way = own_input < 0 ? WAY_FILE_BY_FILE : WAY_WHOLE,
        .in_place = own_input >= 0,
        .own_input = (unsigned)own_input,
        .state = order->state,
        .job_id = job->id.text,
        .held = HELD_WAITS,
        .folder = order->folder,
        .notifier = order->notifier,
        .cancel_fd = order->signal_fd,
        .show_progress = order->show_progress,
    };
}

/* NULL for a job that came to its own end. Any other may have left a file half written. */
static char *why_cut_short(const struct job *job)
{
    static const enum limit fail_writes[] = { LIMIT_DISK, LIMIT_INODES, LIMIT_FILE_SIZE };
    const struct outcome *outcome = &job->outcome;
    const char *what = job->order.attendant ? "session" : "job";
    if (outcome->status == OUTCOME_SIGNALED && !job->interrupted_by)
        return xformat("signal %d ended the %s", outcome->signal, what);
    if (outcome->status != OUTCOME_EXITED || job->interrupted_by)
        return xformat("cordon stopped the %s", what);
    for (size_t i = 0; outcome->exit_code && i < ARRAY_LEN(fail_writes); i++)
        if (job->hit[fail_writes[i]])
            return xformat("the job failed at its %s limit", limit_kinds[fail_writes[i]].key);
    return NULL;
}

/* Where the changes of a session that named no destination would be at home; or NULL. */
static const char *first_top_folder(const struct plan *plan)
{
    VECTOR_EACH (input, &plan->inputs)
        if (is_top_folder(input))
            return input->source;
    return NULL;
}

void job_note_end(const struct job *job, bool gate_is_done)
{
    json_t *outcome = outcome_json(&job->outcome), *end = json_pack("{so}", "outcome", outcome);
    json_int_t counts[2] = { 0 };
    json_object_del(outcome, "reason");
    VECTOR_EACH (output, &job->gate.outputs)
        counts[output->verdict == OUTPUT_RELEASED] += !S_ISDIR(output->mode);
    if (gate_is_done)
        json_object_update_new(end, json_pack("{sI sI}", "released", counts[1], "held", counts[0]));
    lease_note_end(&job->lease, end);
}

void job_pass_gate(struct job *job)
{
    const struct job_order *order = &job->order;
    if (!job->ran || !job->stopped || !job->boundary->order.wants_workspace)
        return;
    job_note_end(job, false);
    AUTO_FREE char *stopped = why_cut_short(job);
    bool all_waits =
        stopped && order->attendant && !order->destination && order->plan->outputs.quarantine;
    struct gate_order gate =
        job_make_gate_order(job, all_waits ? first_top_folder(order->plan) : order->destination);
    struct error err;
    AUTO_CLOSE int workspace = gate.source_fd =
        job->boundary->kind->open_workspace(job->boundary, &err);
    gate.destination_fd = job->destination_fd;
    gate.stopped = stopped;
    gate.way = all_waits ? WAY_NONE : gate.way;
    if (workspace < 0 || gate_collect(&gate, &job->gate, &err) < 0 ||
        gate_release(&gate, &job->gate, &err) < 0) {
        notify(order->notifier, "%s", err.text);
        job->incomplete = true;
    }
    job->incomplete |= gate_failed_any(&job->gate);
    job_note_end(job, true);
}
