#include "supervisor/gate/gate.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/gate/quarantine.h"
#include "supervisor/gate/steps.h"

struct change_set change_set_for(const struct gate_order *order)
{
    struct change_set set = NO_CHANGE_SET;
    snprintf(set.job.text, sizeof(set.job.text), "%s", order->job_id ? order->job_id : "");
    set.folder = xstrdup_or_null(order->folder);
    set.destination = xstrdup_or_null(order->destination);
    set.in_place = order->in_place;
    if (order->in_place && order->project)
        set.project = project_copy(order->project);
    set.max_size = order->rules->max_size;
    set.max_entries = order->rules->max_entries;
    set.max_depth = order->rules->max_depth;
    return set;
}

void note_trouble(struct gate_result *result, const struct error *err)
{
    if (!*result->trouble.text)
        result->trouble = *err;
}

/* With no destination, a required output counts as delivered if the job made it. */
static bool is_delivered(const struct gate_order *order, const struct outputs *outputs,
                         const char *pattern)
{
    VECTOR_EACH (output, outputs)
        if (!S_ISDIR(output->mode) && (output->verdict == OUTPUT_RELEASED || !order->destination) &&
            glob_matches(pattern, output->path))
            return true;
    return false;
}

static void discard_all(struct gate_result *result)
{
    VECTOR_EACH (output, &result->outputs)
        if (!S_ISDIR(output->mode))
            strings_add(&result->discarded, output->path);
    outputs_free(&result->outputs);
}

/* Whoever writes to the state folder chooses what a later undo writes, and where. */
static void guard_state_folder(const struct gate_order *order, struct outputs *outputs)
{
    AUTO_FREE char *state = realpath(fd_path(order->state->fd).text, NULL);
    const char *below = path_below(state ? state : order->state->path, order->destination);
    VECTOR_EACH (output, outputs)
        if (below && path_within(output->path, below))
            output_find(output, order->rules, FINDING_PATH, "it lies in cordon's state folder");
}

/* In place, an unchanged input is in the destination already. */
static bool keeps_any(const struct gate_order *order, const struct gate_result *result,
                      const char *pattern)
{
    VECTOR_EACH (output, &result->outputs)
        if (glob_matches(pattern, output->path))
            return true;
    for (size_t i = 0; order->in_place && order->inputs && i < order->inputs->count; i++)
        if (glob_matches(pattern, order->inputs->items[i].path))
            return true;
    return false;
}

/* A repository that has gone is no reason to lose the work: all of it then waits. */
static int release_to_destination(const struct gate_order *given, struct gate_result *result,
                                  struct error *err)
{
    struct gate_order order = *given;
    const char *repository = order.in_place && order.project ? order.project->repository : NULL;
    AUTO_CLOSE int fd = repository ? open_canonical(repository, O_PATH | O_DIRECTORY) : -1;
    order.destination_repository_fd = fd < 0 ? 0 : fd;
    guard_state_folder(&order, &result->outputs);
    guard_state_folder(&order, &result->removals);
    judge_scope(&order, result);
    judge_git_folders(&order, result);
    judge_unseen_files(&order, &result->outputs);
    if (order.way != WAY_WHOLE)
        return release_file_by_file(&order, result, err);
    if (repository && fd < 0)
        error_errno(&result->trouble, "open the repository %s", repository);
    else
        release_whole(&order, result);
    return 0;
}

/* The rest is judged when the set is applied, but what the job was not shown is known only now. */
static void judge_before_waiting(const struct gate_order *given, struct gate_result *result)
{
    struct gate_order order = *given;
    AUTO_WORK_TREE struct work_tree folder =
        work_tree_at(order.destination, order.project->repository);
    order.destination_fd = folder.fd;
    order.destination_repository_fd = folder.repository_fd;
    judge_unseen_files(&order, &result->outputs);
}

int gate_release(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    int status = 0;
    result->review = order->review;
    result->is_part = order->part;
    result->way = order->way;
    result->in_place = order->in_place;
    result->held_stays = order->held == HELD_STAYS_IN_SOURCE;
    result->source_stays = order->source_stays;
    result->destination = xstrdup_or_null(order->destination);
    result->stopped = xstrdup_or_null(order->stopped);
    if (order->destination && order->way != WAY_NONE &&
        result->outputs.count + result->removals.count)
        status = release_to_destination(order, result, err);
    if (order->way == WAY_NONE && order->in_place && order->project)
        judge_before_waiting(order, result);
    VECTOR_EACH (pattern, &order->rules->require)
        if (!is_delivered(order, &result->outputs, *pattern))
            strings_add(&result->missing, *pattern);
    VECTOR_EACH (pattern, &order->rules->keep)
        if (order->destination && !order->part && !keeps_any(order, result, *pattern))
            strings_add(&result->unmatched, *pattern);
    if (!order->destination && order->way != WAY_NONE)
        discard_all(result);
    else if (order->held == HELD_WAITS && order->rules->quarantine && gate_held_any(result))
        status |= quarantine_keep(order, result, err);
    return status;
}

void gate_note_released(struct manifest *inputs, unsigned own_input, const char *repository,
                        struct work_tree upper, const struct gate_result *result)
{
    struct manifest released = { 0 };
    const struct outputs *lists[] = { &result->outputs, &result->removals };
    AUTO_WORK_TREE struct work_tree folder = work_tree_at(result->destination, repository);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        VECTOR_EACH (output, lists[i]) {
            AUTO_FILE_STATE struct file_state there = { 0 };
            if (output->verdict != OUTPUT_RELEASED)
                continue;
            file_state_read(folder, output->path, NULL, &there);
            /* A part is read through the overlay, so it may come from either layer. */
            const struct manifest_entry *known = manifest_find(inputs, output->path);
            bool is_in_upper = layer_claim(upper, output->path, !known);
            bool arrived = output->hashed && digest_equal(&there.digest, &output->digest);
            *VECTOR_ADD(&released) = (struct manifest_entry){
                .path = xstrdup(output->path),
                .mode = output->mode_in_job,
                .host_mode = arrived ? there.mode : output->mode,
                .is_below = result->is_part && upper.fd >= 0 && !is_in_upper,
                .input = own_input,
                .size = output->size,
                .modified_ns = output->modified_ns,
                .digest = output->digest,
                .staged = arrived ? there.staged : (struct staged_files){ 0 },
            };
        }
    }
    manifest_merge(inputs, &released);
    manifest_free(&released);
}

static bool any_held(const struct outputs *outputs)
{
    VECTOR_EACH (output, outputs)
        if (output->verdict == OUTPUT_HELD)
            return true;
    return false;
}

bool gate_held_any(const struct gate_result *result)
{
    return any_held(&result->outputs) || any_held(&result->removals);
}

bool gate_failed_any(const struct gate_result *result)
{
    return *result->trouble.text;
}

static json_t *kept_json(const struct kept_set *kept, enum change_store store)
{
    if (!*kept->id.text)
        return json_null();
    uint64_t until = clock_wall_ms() + (uint64_t)CHANGES_KEPT_DAYS * 86400000;
    return json_pack("{ss ss sI ss}", "id", kept->id.text, "folder", store_folder_name(store),
                     "bytes", (json_int_t)kept->bytes, "until", clock_timestamp(until).text);
}

json_t *gate_changes_json(const struct gate_result *result)
{
    bool held = gate_held_any(result);
    AUTO_FREE char *reason = held ? reason_to_wait(result) : NULL;
    AUTO_FREE char *masked = reason ? secret_mask(reason) : NULL;
    return json_pack("{sb so so so so}", "in_place", result->in_place, "applied",
                     result->in_place ? json_boolean(!held) : json_null(), "reason",
                     json_text(masked), "waiting", kept_json(&result->waiting, STORE_WAITING),
                     "undo", kept_json(&result->undo, STORE_UNDO));
}

void gate_result_free(struct gate_result *result)
{
    outputs_free(&result->outputs);
    outputs_free(&result->removals);
    strings_free(&result->deleted);
    strings_free(&result->missing);
    strings_free(&result->unmatched);
    strings_free(&result->discarded);
    free(result->destination);
    free(result->stopped);
    free(result->flags_given);
    *result = (struct gate_result){ 0 };
}
