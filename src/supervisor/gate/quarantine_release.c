/* Releasing from a change set that waits, as `cordon apply` does. No running job needs this. */
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/protocol.h"
#include "supervisor/gate/quarantine.h"
#include "supervisor/gate/steps.h"

/* A set that was applied and then undone has passed the gate once, so it is not held again for the
 * same findings. Each file is compared with the one that it replaced. */
static void take_passed(const struct change_set *set, const struct change *change,
                        struct output *output)
{
    const struct file_state *before = &change->side[SIDE_BEFORE];
    /* Only work in place and a mirror swap a file and a folder. */
    bool swaps = output->mode && S_ISDIR(before->mode) != S_ISDIR(output->mode);
    output->allowed_before = KINDS_THAT_CAN_BE_OLD | 1U << FINDING_PATH | 1U << FINDING_SPECIAL;
    if (before->mode)
        output->ancestry = ancestry_copy(&(struct ancestry){ *before, set->in_place || swaps });
}

static void refuse_again(const struct change *change, const struct output_rules *rules,
                         struct output *output)
{
    const struct finding *now = output_obstacle(output);
    const struct finding *then = output_obstacle(&(struct output){ .findings = change->findings });
    if (now && now->final && now->kind != FINDING_SIZE)
        return;
    bool was_refused = then && then->final && then->kind != FINDING_SIZE;
    output_find(output, rules, was_refused ? then->kind : FINDING_UNINSPECTED, "%s",
                was_refused ? then->detail : "there was no room to keep it")
        ->final = true;
}

void quarantine_list(const struct change_set *set, const struct strings *exclude,
                     struct gate_order *order, struct gate_result *result)
{
    const struct output_rules *rules = order->rules;
    order->source = SOURCE_PACK;
    order->source_fd = set->data_fd;
    order->job_id = set->job.text;
    order->origins = set->destination;
    order->project = set->project.top ? &set->project : NULL;
    order->held = HELD_WAITS_ALREADY;
    result->waiting = change_set_kept(set);
    bool may_remove = order->way == WAY_WHOLE && set->destination &&
                      strcmp(set->destination, order->destination) == 0;
    VECTOR_EACH (change, &set->changes) {
        const struct file_state *after = &change->side[SIDE_AFTER];
        if (!gate_wants(rules, change->path) || any_glob_matches(exclude, change->path) ||
            (!after->mode && !may_remove))
            continue;
        struct output *output = VECTOR_ADD(after->mode ? &result->outputs : &result->removals);
        *output = (struct output){ .path = xstrdup(change->path),
                                   .mode = after->mode,
                                   .size = after->size,
                                   .modified_ns = after->modified_ns,
                                   .target = xstrdup_or_null(after->target),
                                   .offset = after->offset,
                                   .hashed = after->hashed,
                                   .digest = after->digest,
                                   .allowed_before = change->allowed,
                                   .ancestry = ancestry_copy(change->ancestry) };
        if (set->passed)
            take_passed(set, change, output);
        if (after->mode)
            gate_admit(order, result, output);
        if (may_remove && !set->passed)
            judge_unseen_again(change, rules, output);
        output->quarantined = !change->refused && (after->stored || !S_ISREG(after->mode));
        if (!output->quarantined)
            refuse_again(change, rules, output);
    }
}

static void mark_released(const struct change_set *set, const struct outputs *outputs, bool *gone)
{
    VECTOR_EACH (output, outputs)
        if (output->verdict == OUTPUT_RELEASED)
            gone[change_set_find(set, output->path) - set->changes.items] = true;
}

int quarantine_update(struct change_set *set, struct gate_result *result, struct error *err)
{
    AUTO_FREE bool *gone = xcalloc(set->changes.count + 1, sizeof(bool));
    VECTOR(struct file_state) released = { 0 };
    size_t count = set->changes.count, useful = 0;
    mark_released(set, &result->outputs, gone);
    mark_released(set, &result->removals, gone);
    for (size_t i = 0; i < count; i++) {
        struct change *change = &set->changes.items[i];
        useful += !gone[i] && !change->refused;
        if (!gone[i])
            continue;
        *VECTOR_ADD(&released) = change->side[SIDE_AFTER];
        change_free(change);
    }
    change_set_compact(set);
    int status = 0;
    if (released.count && !useful) {
        result->waiting = (struct kept_set){ 0 };
        if (change_set_remove(set->state, STORE_WAITING, set->id.text) < 0)
            status = error_errno(err, "remove the change set %s", set->id.text);
    } else if (released.count && (status = change_set_save(set, false, err)) == 0) {
        /* They may hold a secret. */
        VECTOR_EACH (state, &released)
            change_set_erase(set, state);
    }
    free(released.items);
    return status;
}
