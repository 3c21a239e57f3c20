/* A day of builds would fill the undo store, and nothing could be applied after that. So old change
 * sets of projects give up what a tool can make again. Every other file can still be undone. */
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/gate/steps.h"
#include "supervisor/gate/usual.h"

static int by_offset(const void *first, const void *second)
{
    const struct file_state *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Only whole blocks are freed, so neighbours are erased as one. */
static void erase_all(const struct change_set *set, struct file_state *states, size_t count)
{
    struct file_state run = { .stored = true };
    qsort(states, count, sizeof(*states), by_offset);
    for (const struct file_state *state = states; state < states + count; state++) {
        if (!state->stored)
            continue;
        if (state->offset > run.offset + run.size) {
            change_set_erase(set, &run);
            run.offset = state->offset;
            run.size = 0;
        }
        run.size = MAX(run.size, state->offset + state->size - run.offset);
    }
    change_set_erase(set, &run);
}

/* The index no longer names the bytes when they are erased, so being killed here harms no undo. */
static bool drop_generated(struct change_set *set)
{
    VECTOR(struct file_state) dropped = { 0 };
    struct error unused;
    uint64_t time_ns = set->time_ns;
    VECTOR_EACH (change, &set->changes) {
        if (!generated_folder_length(change->path))
            continue;
        *VECTOR_ADD(&dropped) = change->side[SIDE_BEFORE];
        *VECTOR_ADD(&dropped) = change->side[SIDE_AFTER];
        change_free(change);
    }
    change_set_compact(set);
    bool is_saved = dropped.count && change_set_save(set, true, &unused) == 0;
    if (is_saved) {
        erase_all(set, dropped.items, dropped.count);
        change_set_set_time(set, time_ns);
    }
    free(dropped.items);
    return is_saved;
}

static bool thin_out(const struct gate_order *order, const struct change_set *listed)
{
    AUTO_TURN struct turn turn = NO_TURN;
    AUTO_CHANGE_SET struct change_set set = NO_CHANGE_SET;
    struct error unused;
    return turn_take(&turn, order->state, listed->destination, order->cancel_fd, order->notifier,
                     &unused) == 0 &&
           change_set_open(order->state, STORE_UNDO, listed->id.text, false, &set, &unused) == 0 &&
           drop_generated(&set);
}

void make_room_for_undo(const struct gate_order *order, const struct gate_result *result)
{
    /* Each output may replace one of its size, and both have their lines in the index. */
    uint64_t bytes = 2 * (result->bytes + result->entries * KIB);
    struct change_sets sets = { 0 };
    size_t thinned = 0;
    if (!order->project || change_store_has_room(order->state, STORE_UNDO, bytes))
        return;
    change_sets_list(order->state, &sets);
    for (size_t i = sets.count; i--;) {
        const struct change_set *set = &sets.items[i];
        if (set->store != STORE_UNDO || !set->project.top || !thin_out(order, set))
            continue;
        thinned++;
        if (change_store_has_room(order->state, STORE_UNDO, bytes))
            break;
    }
    change_sets_free(&sets);
    if (thinned)
        notify(order->notifier,
               "to make room, undoing %zu earlier job%s will no longer restore installed packages "
               "and build folders",
               thinned, plural(thinned));
}
