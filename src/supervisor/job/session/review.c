/* `cordon diff` and `cordon apply` on a session that lives: releases to the session's own folder,
 * of which the first writes nothing. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/gate/quarantine.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

static const char *own_folder(const struct session *session)
{
    const char *destination = session->job.options.destination;
    return destination ? destination : first_top_folder(&session->plan);
}

void review_tell_folder(const struct session *session, struct caller *caller)
{
    const char *folder = own_folder(session), *started_in = session->job.options.folder;
    const char *here = caller->details.path ? caller->details.path : "";
    bool is_here = folder && *here &&
                   (path_within(here, folder) || (started_in && strcmp(here, started_in) == 0));
    AUTO_ANSWER struct answer answer = { 0 };
    answer.result.parts[RESULT_CHANGES] =
        json_pack("{so sb sb}", "destination", secret_mask_json(folder), "in_place",
                  input_in_place(&session->plan, folder) >= 0, "is_here", is_here);
    caller_answer(caller, &answer);
}

int review_start(struct session *session, struct caller *caller, struct error *err)
{
    free(caller->details.destination);
    if ((caller->details.destination = xstrdup_or_null(own_folder(session))))
        return fetch_start(session, caller, err);
    return error_set(err,
                     "session %s has no folder of its own; name one with: cordon session get %s "
                     ". DEST",
                     session->job.id.text, session->job.id.text);
}

/* In place, the manifest knows what was applied. Any other folder has to be asked. */
static bool is_delivered(const struct gate_order *order, const struct output *output)
{
    AUTO_FILE_STATE struct file_state there = { 0 }, own = output_state(output);
    if (order->in_place || file_state_read(gate_destination(order), output->path, NULL, &there) < 0)
        return false;
    AUTO_CLOSE int fd =
        S_ISREG(own.mode) && S_ISREG(there.mode) && own.size == there.size
            ? work_tree_open(gate_source(order), output->path, O_RDONLY | O_NONBLOCK)
            : -1;
    if (fd >= 0)
        own.hashed = digest_of_file(fd, &own.digest) == 0;
    return same_content(&there, &own);
}

static void leave_out(const struct fetch *fetch, struct outputs *outputs)
{
    struct outputs unwanted = { 0 };
    size_t kept = 0;
    VECTOR_EACH (output, outputs) {
        if (any_glob_matches(&fetch->caller->details.exclude, output->path) ||
            is_delivered(&fetch->order, output))
            *VECTOR_ADD(&unwanted) = *output;
        else
            outputs->items[kept++] = *output;
    }
    outputs->count = kept;
    outputs_free(&unwanted);
}

static void keep_for_review(struct fetch *fetch)
{
    struct gate_order order = fetch->order;
    AUTO_STATE struct state reviews = { .fd = -1 };
    if (gate_failed_any(&fetch->result)) {
        fetch->failure = fetch->result.trouble;
        return;
    }
    if (reviews_open(order.state, &reviews, &fetch->failure) < 0)
        return;
    order.state = &reviews;
    quarantine_keep(&order, &fetch->result, &fetch->failure);
}

void review_pass_gate(struct fetch *fetch)
{
    const struct details *details = &fetch->caller->details;
    bool applies = fetch->caller->kind == REQUEST_APPLY;
    fetch->order.way = WAY_WHOLE;
    fetch->order.stopped = applies ? NULL : "the session is running";
    if (gate_collect(&fetch->order, &fetch->result, &fetch->failure) < 0)
        return;
    leave_out(fetch, &fetch->result.outputs);
    leave_out(fetch, &fetch->result.removals);
    fetch->result.flags_given = xstrdup_or_null(details->flags);
    if (gate_release(&fetch->order, &fetch->result, &fetch->failure) == 0 && !applies)
        keep_for_review(fetch);
}

void review_settle(struct session *session, struct fetch *fetch)
{
    struct gate_result *gate = &fetch->result;
    json_t **changes = &fetch->answer.result.parts[RESULT_CHANGES];
    if (fetch->caller->kind == REQUEST_REVIEW) {
        *changes = json_pack("{ss}", "set", gate->waiting.id.text);
        if (*gate->waiting.id.text)
            strings_add(&session->reviews, gate->waiting.id.text);
        return;
    }
    *changes = json_pack("{so so}", "removals", outputs_json(&gate->removals), "changes",
                         gate_changes_json(gate));
    /* What is held waits in the session, so the summary names that. */
    gate->waiting.id = session->job.id;
}

/* Each is removed by whoever asked for it, unless that one was killed. */
void reviews_remove(struct session *session)
{
    AUTO_STATE struct state reviews = { .fd = -1 };
    struct error unused;
    if (session->reviews.count && reviews_open(session->job.options.state, &reviews, &unused) == 0)
        VECTOR_EACH (id, &session->reviews)
            change_set_remove(&reviews, STORE_WAITING, *id);
    strings_free(&session->reviews);
}
