#include "supervisor/gate/quarantine.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/protocol.h"
#include "supervisor/gate/steps.h"

struct keeping {
    const struct gate_order *order;
    struct change_set set;
    struct strings lost;
    struct error cause;
};

/* A set in place lists even what can never leave, so that it is not taken for whole without it. */
static void keep(struct keeping *keeping, struct output *output)
{
    const struct gate_order *order = keeping->order;
    struct change change = { .side[SIDE_AFTER] = output_state(output) };
    struct copy_source source;
    AUTO_CLOSE int opened = -1;
    output->quarantined = !output->refused;
    if (S_ISREG(output->mode) && !output->refused)
        output->quarantined = find_source(order, output, &source, &opened) &&
                              change_set_add_data(&keeping->set, output->path, &source,
                                                  &change.side[SIDE_AFTER], &keeping->cause) == 0;
    if (!output->quarantined && !output->refused)
        strings_add(&keeping->lost, output->path);
    if (!output->quarantined && !order->in_place) {
        change_free(&change);
        return;
    }
    change.path = xstrdup(output->path);
    change.findings = findings_copy(&output->findings);
    change.ancestry = ancestry_copy(output->ancestry);
    change.allowed = output_allowed_kinds(output, order->rules);
    change.refused = !output->quarantined;
    *VECTOR_ADD(&keeping->set.changes) = change;
}

static void lose_all(struct keeping *keeping, struct outputs *outputs)
{
    VECTOR_EACH (output, outputs) {
        output->quarantined = false;
        if (output->verdict == OUTPUT_HELD && !output->refused)
            strings_add(&keeping->lost, output->path);
    }
}

/* Held files may take half of the room, so that a job cannot fill it against work that must wait.
 */
static int keep_all(struct keeping *keeping, struct gate_result *result)
{
    const struct gate_order *order = keeping->order;
    struct change_set *set = &keeping->set;
    if (change_set_begin(set, order->state, STORE_WAITING, &keeping->cause) < 0)
        return -1;
    if (order->way == WAY_FILE_BY_FILE && !order->stopped && !result->paused &&
        !gate_failed_any(result))
        set->cap /= 2;
    struct outputs *lists[] = { &result->outputs, &result->removals };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        VECTOR_EACH (output, lists[i])
            if (output->verdict == OUTPUT_HELD)
                keep(keeping, output);
    set->reason = reason_to_wait(result);
    if (set->changes.count && change_set_save(set, false, &keeping->cause) < 0)
        return -1;
    if (set->changes.count)
        result->waiting = change_set_kept(set);
    return 0;
}

int quarantine_keep(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    struct keeping keeping = { order, change_set_for(order) };
    if (keep_all(&keeping, result) < 0) {
        strings_free(&keeping.lost);
        lose_all(&keeping, &result->outputs);
        lose_all(&keeping, &result->removals);
    }
    if (*keeping.set.id.text)
        change_set_discard_draft(order->state, STORE_WAITING, keeping.set.id.text);
    AUTO_FREE char *names = text_few_of(&keeping.lost);
    result->keeping_failed = keeping.lost.count;
    strings_free(&keeping.lost);
    change_set_free(&keeping.set);
    return result->keeping_failed
               ? error_set(err, "lost %s, which could not be kept: %s", names, keeping.cause.text)
               : 0;
}

/* What passed the gate once is not held for the same again. Its input is what it replaced. */
static void take_passed(const struct change_set *set, const struct change *change,
                        struct output *output)
{
    output->allowed_before = KINDS_THAT_CAN_BE_OLD;
    if (change->side[SIDE_BEFORE].mode)
        output->ancestry =
            ancestry_copy(&(struct ancestry){ change->side[SIDE_BEFORE], set->in_place });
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
    order->held = HELD_WAITS_ALREADY;
    result->waiting = change_set_kept(set);
    VECTOR_EACH (change, &set->changes) {
        const struct file_state *after = &change->side[SIDE_AFTER];
        if (!gate_wants(rules, change->path) || any_glob_matches(exclude, change->path) ||
            (!after->mode && !order->in_place))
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
            gate_admit(rules, result, output);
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

/* What has left must not stay behind in the data, which may hold a secret. */
static void punch_out(const struct change_set *set, const struct file_state *state)
{
    if (state->stored && state->size)
        fallocate(set->data_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)state->offset,
                  (off_t)state->size);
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
        VECTOR_EACH (state, &released)
            punch_out(set, state);
    }
    free(released.items);
    return status;
}
