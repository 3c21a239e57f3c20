/* How a job's workspace goes through the gate. */

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/formats/git_index.h"
#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "base/path.h"
#include "supervisor/gate/changes/spill.h"
#include "supervisor/job/steps.h"

int job_prepare_outputs(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    if (!options->destination && !job->session)
        return 0;
    bool may_all_wait = job->session || options->plan->outputs.review ||
                        options->plan->outputs.mirror ||
                        input_in_place(options->plan, options->destination) >= 0;
    if (change_store_check(options->state, may_all_wait && options->plan->outputs.quarantine, err) <
        0)
        return -1;
    if (options->destination)
        job->destination_fd = place_open_destination(options->destination, err);
    return options->destination && job->destination_fd < 0 ? -1 : 0;
}

void job_note_git_indexes(struct job *job)
{
    VECTOR_EACH (entry, &job->inputs.manifest) {
        struct digest digest;
        if (entry->is_unread && git_index_path(entry->path)) {
            input_read_late(job->inputs.layer.originals, entry);
            continue;
        }
        AUTO_CLOSE int fd =
            git_index_path(entry->path) ? input_open_original(job->options.plan, entry) : -1;
        if (fd >= 0 && digest_of_file(fd, &digest) == 0 && digest_equal(&digest, &entry->digest))
            entry->staged = staged_files_of(entry->path, fd, 0, entry->size);
    }
}

struct gate_order job_make_gate_order(struct job *job, const char *destination)
{
    const struct sandbox_options *options = &job->options;
    int own_input = input_in_place(options->plan, destination);
    return (struct gate_order){
        .source = SOURCE_WORKSPACE,
        .source_fd = -1,
        .layer = job->inputs.is_layered ? &job->inputs.layer : NULL,
        .project = options->plan->project.top ? &options->plan->project : NULL,
        .inputs = &job->inputs.manifest,
        .open_input = input_open_original,
        .context = options->plan,
        .rules = &options->plan->outputs,
        .destination = destination,
        .destination_fd = -1,
        .way = own_input < 0 ? WAY_FILE_BY_FILE : WAY_WHOLE,
        .in_place = own_input >= 0,
        .own_input = (unsigned)own_input,
        .state = options->state,
        .job_id = job->id.text,
        .held = HELD_WAITS,
        .folder = options->folder,
        .notifier = options->notifier,
        .cancel_fd = options->signal_fd,
    };
}

static int open_stored(const struct plan *plan, int workspace, const char *path)
{
    AUTO_FREE char *stored = boundary_stored_path(plan, path);
    if (chmod(fd_path(workspace).text, 0755) < 0 ||
        (*stored && fchmodat(workspace, stored, 0755, 0) < 0))
        return -1;
    return open_beneath(workspace, stored, O_RDONLY | O_DIRECTORY, 0);
}

/* Of a part, a VM sends nothing else. */
int open_stored_source(const struct plan *plan, int workspace, struct gate_order *order,
                       struct error *err)
{
    int *fds[] = { &order->source_fd, &order->source_repository_fd };
    for (int i = 0; i < (plan->project.repository ? 2 : 1); i++)
        if ((*fds[i] = open_stored(plan, workspace, i ? GIT_NAME : "")) < 0 &&
            !(order->part && errno == ENOENT))
            return error_errno(err, "open the job's workspace");
    order->source_repository_fd = MAX(order->source_repository_fd, 0);
    return 0;
}

/* A part is wanted whether it has changed or not, so it is read through the overlay. */
int job_open_source(struct job *job, struct gate_order *order, struct error *err)
{
    struct boundary *boundary = job->boundary;
    AUTO_CLOSE int workspace = boundary->kind->open_workspace(boundary, err);
    if (workspace < 0)
        return -1;
    if (!order->layer || !order->part)
        return open_stored_source(job->options.plan, workspace, order, err);
    const int *overlays = boundary->overlay_fds;
    if ((order->source_fd = fcntl(overlays[0], F_DUPFD_CLOEXEC, 0)) < 0 ||
        (overlays[1] && (order->source_repository_fd = fcntl(overlays[1], F_DUPFD_CLOEXEC, 0)) < 0))
        return error_errno(err, "open the job's workspace");
    return 0;
}

void job_close_source(struct gate_order *order)
{
    struct work_tree source = gate_source(order);
    work_tree_close(&source);
    order->source_fd = -1;
    order->source_repository_fd = 0;
}

/* NULL for a job that came to its own end. Any other may have left a file half written. */
static char *why_cut_short(const struct job *job)
{
    static const enum limit fail_writes[] = { LIMIT_DISK, LIMIT_INODES, LIMIT_FILE_SIZE };
    /* A shell passes these on in its status. */
    static const int crashes[] = { SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV };
    const struct outcome *outcome = &job->outcome;
    const char *what = job->session ? "session" : "job";
    if (!job->stopped)
        return xformat("the %s was not seen to end", what);
    if (outcome->status == OUTCOME_SIGNALED && !job->interrupted_by)
        return xformat("signal %d ended the %s", outcome->signal, what);
    if (outcome->status != OUTCOME_EXITED || job->interrupted_by)
        return xformat("cordon stopped the %s", what);
    for (size_t i = 0; i < ARRAY_LEN(crashes); i++)
        if (outcome->exit_code == 128 + crashes[i])
            return xformat("signal %d ended a program of the %s", crashes[i], what);
    if (job->boundary->usage.cut_a_writer)
        return xstrdup("a process that the job left behind was still writing");
    for (size_t i = 0; outcome->exit_code && i < ARRAY_LEN(fail_writes); i++)
        if (job->hit[fail_writes[i]])
            return xformat("the job failed at its %s limit", limit_kinds[fail_writes[i]].key);
    if (job->boundary->usage.disk_ran_out)
        return xformat("the disk was all but full when the %s ended", what);
    if (job_failed_for_room(job))
        return xstrdup("the job failed and said that a disk was full");
    if (outcome->exit_code && job->options.plan->outputs.mirror)
        return xstrdup("the job failed");
    return NULL;
}

const char *first_top_folder(const struct plan *plan)
{
    VECTOR_EACH (input, &plan->inputs)
        if (input->is_folder && !*input->target)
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

json_t *list_changes(struct gate_order order, struct error *err)
{
    struct gate_result found = { 0 };
    AUTO_STRINGS struct strings written = { 0 };
    json_t *changes = NULL;
    order.lists_deleted = true;
    if (gate_collect(&order, &found, err) == 0) {
        VECTOR_EACH (output, &found.outputs)
            strings_add(&written, output->path);
        changes = json_pack("{so so}", "written", json_texts(&written), "deleted",
                            json_texts(&found.deleted));
    }
    gate_result_free(&found);
    return changes;
}

json_t *job_changes(struct job *job, struct error *err)
{
    if (job->stage != JOB_ENDED || !job->ran || !job->stopped || !job_wants_workspace(job)) {
        error_set(err, "this sandbox has changes only after its command, and with a destination");
        return NULL;
    }
    struct gate_order gate = job_make_gate_order(job, NULL);
    gate.source = SOURCE_FOLDER;
    json_t *changes = job_open_source(job, &gate, err) < 0 ? NULL : list_changes(gate, err);
    job_close_source(&gate);
    return changes;
}

/* A disk that the job has filled has no room for a second copy of its work. The gate then takes the
 * files apart as it keeps them, so they could not be rescued a second time. Small files would free
 * too little even for their index. */
static int release_collected(struct job *job, struct gate_order *order, struct error *err)
{
    struct statvfs room;
    order->may_consume_source =
        job->options.plan->scratch == SCRATCH_DISK && fstatvfs(order->state->fd, &room) == 0 &&
        (uint64_t)room.f_bavail * room.f_frsize < 2 * job->gate.bytes + 64 * MIB &&
        (job->gate.bytes > MIB || !spill_has_room(job->gate.bytes));
    job->can_be_rescued &= !order->may_consume_source;
    order->source_stays = job->can_be_rescued;
    if (order->may_consume_source)
        rescue_forget(order->state, job->id.text);
    return gate_release(order, &job->gate, err);
}

/* A failure here loses work that is in memory, so it is worth a second try. */
static int collect(struct job *job, struct gate_order *order, struct error *err)
{
    for (int tries = 0; tries < 2; tries++) {
        job_close_source(order);
        gate_result_free(&job->gate);
        if (job_open_source(job, order, err) == 0 && gate_collect(order, &job->gate, err) == 0)
            return 0;
    }
    return -1;
}

void job_pass_gate(struct job *job)
{
    const struct sandbox_options *options = &job->options;
    if (!job->ran || !job->boundary->order.wants_workspace)
        return;
    if (!job->stopped && (job->can_be_rescued || !job_keeps_work(job))) {
        job->work_stays = job->can_be_rescued;
        notify(options->notifier, "released nothing, as the job was not seen to end%s",
               job->work_stays ? "; its work stays on the disk for cordon gc" : "");
        return;
    }
    job_note_end(job, false);
    AUTO_FREE char *stopped = why_cut_short(job);
    /* `cordon changes` has shown such a session's files as its folder's. */
    bool has_folder = first_top_folder(options->plan) && options->lifeline_fd < 0;
    bool all_waits = (stopped || has_folder) && job->session && !options->destination &&
                     options->plan->outputs.quarantine;
    struct gate_order gate = job_make_gate_order(job, all_waits ? first_top_folder(options->plan)
                                                                : options->destination);
    struct error err;
    gate.destination_fd = job->destination_fd;
    gate.stopped = stopped;
    gate.review = options->plan->outputs.review && options->destination;
    gate.way = all_waits ? WAY_NONE : gate.review ? WAY_WHOLE : gate.way;
    if (options->plan->outputs.mirror && options->destination) {
        gate.part = options->plan->outputs.mirror;
        gate.mirrors = true;
        gate.in_place = false;
        gate.way = WAY_WHOLE;
    }
    if (!job->stopped) {
        gate.source = SOURCE_FOLDER;
        gate.way = WAY_NONE;
    }
    if (collect(job, &gate, &err) < 0 || release_collected(job, &gate, &err) < 0) {
        notify_error(options->notifier, &err);
        job->incomplete = true;
        job->work_stays = job->can_be_rescued;
    }
    if (job->work_stays)
        notify(options->notifier, "the job's work stays on the disk; mend that, and run cordon gc");
    job_close_source(&gate);
    job->incomplete |= gate_failed_any(&job->gate);
    job_note_end(job, !job->work_stays);
}
