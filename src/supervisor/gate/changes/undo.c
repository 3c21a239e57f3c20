#include "supervisor/gate/changes/undo.h"

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/changes/store.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/changes/turn.h"

struct undoing {
    const struct undo_order *order;
    struct change_set *set;
    struct work_tree tree;
    bool index_is_stale;
};

static bool lacks_bytes(const struct file_state *state)
{
    return S_ISREG(state->mode) && !state->stored;
}

/* Stores the file as it is now as the change's "after" side, so that a forced undo keeps the edit.
 */
static void adopt(struct undoing *undoing, struct change *change, struct file_state *now)
{
    file_state_free(&change->side[SIDE_AFTER]);
    change->side[SIDE_AFTER] = *now;
    *now = (struct file_state){ 0 };
    undoing->index_is_stale = true;
}

static int compare(struct undoing *undoing, struct change *change, struct strings *edited)
{
    const struct file_state *before = &change->side[SIDE_BEFORE],
                            *after = &change->side[SIDE_AFTER];
    AUTO_FILE_STATE struct file_state now = { 0 };
    if (file_state_read(undoing->tree, change->path, NULL, &now) < 0)
        return -1;
    bool can_be_kept = now.hashed || !now.mode;
    if (same_content_and_mode(&now, after)) {
        if (lacks_bytes(after))
            adopt(undoing, change, &now);
    } else if (same_content_and_mode(&now, before)) {
        if (lacks_bytes(after) || lacks_bytes(before)) {
            change_free(change);
            undoing->index_is_stale = true;
        }
    } else if (undoing->order->force && can_be_kept) {
        adopt(undoing, change, &now);
    } else {
        strings_add(edited, change->path);
    }
    return 0;
}

/* A release file by file has kept only what it replaced. Where it wrote the same bytes again, it
 * kept nothing, and if those were edited since there is nothing to go back to. */
static int keep_bytes(struct undoing *undoing, struct change *change, struct error *err)
{
    struct file_state *before = &change->side[SIDE_BEFORE], *after = &change->side[SIDE_AFTER];
    if (lacks_bytes(after) &&
        change_set_add_file(undoing->set, undoing->tree, change->path, after, err) < 0)
        return -1;
    if (!lacks_bytes(before))
        return 0;
    before->stored = true;
    before->offset = after->offset;
    if (!digest_equal(&before->digest, &after->digest))
        change_free(change);
    return 0;
}

static int prepare(struct undoing *undoing, struct strings *edited, struct error *err)
{
    struct change_set *set = undoing->set;
    VECTOR_EACH (change, &set->changes)
        if (compare(undoing, change, edited) < 0)
            return error_errno(err, "read %s", change->path);
    if (edited->count)
        return 0;
    /* The set is about to leave this store, so the cap does not keep it from being undone. */
    set->cap = UINT64_MAX / 2;
    VECTOR_EACH (change, &set->changes)
        if (change->path && keep_bytes(undoing, change, err) < 0)
            return -1;
    change_set_compact(set);
    return undoing->index_is_stale ? change_set_save(set, true, err) : 0;
}

/* If the rollback fails too, the mark stays for the next command. */
static int carry_out(const struct undoing *undoing, struct turn *turn, struct error *err)
{
    struct change_set *set = undoing->set;
    struct error worse;
    if (turn_begin_work(turn, set, WORK_UNDO, err) < 0)
        return -1;
    int result = transaction_run(set, undoing->tree, SIDE_BEFORE, undoing->order->cancel_fd, err);
    if (result == 0)
        result = change_set_move_to_waiting(set, true, err);
    if (result < 0 && transaction_roll_back(set, undoing->tree, SIDE_AFTER, &worse) < 0)
        return error_advise(err,
                            "%s is half changed, as the rollback failed too: %s; nothing is lost, "
                            "and each command tries again",
                            set->destination, worse.text);
    turn_finish_work(turn);
    return result < 0 ? error_context(err, "nothing was undone") : 0;
}

int change_set_undo(const struct undo_order *order, struct change_set *set, struct strings *edited,
                    struct error *err)
{
    AUTO_TURN struct turn turn = NO_TURN;
    if (change_set_open(order->state, STORE_UNDO, order->id, false, set, err) < 0)
        return -1;
    AUTO_FREE char *destination = xstrdup(set->destination);
    /* Whoever held the lock may have changed the set, so it is read again. */
    change_set_free(set);
    if (turn_take(&turn, order->state, destination, order->cancel_fd, order->notifier, err) < 0 ||
        change_set_open(order->state, STORE_UNDO, order->id, false, set, err) < 0)
        return -1;
    AUTO_WORK_TREE struct work_tree folder = work_tree_at(destination, set->project.repository);
    if (folder.fd < 0)
        return error_errno(err, "open %s", destination);
    struct undoing undoing = { order, set, folder };
    if (prepare(&undoing, edited, err) < 0)
        return error_context(err, "nothing was undone");
    return edited->count ? 0 : carry_out(&undoing, &turn, err);
}
