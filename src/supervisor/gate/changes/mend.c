/* Mends a destination after a command was killed while it wrote there. */
#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/changes/store.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/gate/ledger.h"

/* A release notes each file before it gives it its name, so its index may have one too many. */
static int settle_release(struct change_set *set, struct work_tree tree, struct error *err)
{
    struct ledger ledger;
    size_t noted = set->changes.count;
    ledger_start(&ledger, set->state, set->destination);
    remove_drafts(set, tree);
    VECTOR_EACH (change, &set->changes) {
        AUTO_FILE_STATE struct file_state now = { 0 };
        const struct file_state *after = &change->side[SIDE_AFTER];
        if (change->is_last && file_state_read(tree, change->path, NULL, &now) == 0 &&
            !same_content(&now, after))
            change_free(change);
        else if (after->hashed)
            ledger_add(&ledger, change->path, &after->digest);
    }
    change_set_compact(set);
    if (ledger_finish(&ledger, err) < 0)
        return -1;
    if (!set->changes.count)
        return change_set_remove(set->state, STORE_UNDO, set->id.text) < 0
                   ? error_errno(err, "remove the change set %s", set->id.text)
                   : 0;
    return set->changes.count == noted ? 0 : change_set_save(set, false, err);
}

static int roll_back_apply(struct change_set *set, struct work_tree tree,
                           const struct notifier *notifier, struct error *err)
{
    if (tree.fd >= 0 && transaction_roll_back(set, tree, SIDE_BEFORE, err) < 0)
        return -1;
    if (set->also_waits)
        change_set_remove(set->state, STORE_UNDO, set->id.text);
    else if (change_set_move_to_waiting(set, false, err) < 0)
        return -1;
    notify(notifier, "rolled back an apply to %s that was cut short; go on with: cordon apply %s",
           set->destination, set->job.text);
    return 0;
}

static int roll_back_undo(const struct change_set *set, struct work_tree tree,
                          const struct notifier *notifier, struct error *err)
{
    if (tree.fd >= 0 && transaction_roll_back(set, tree, SIDE_AFTER, err) < 0)
        return -1;
    notify(notifier, "rolled back an undo in %s that was cut short; go on with: cordon undo %s",
           set->destination, set->id.text);
    return 0;
}

int change_set_mend(const struct state *state, const char *id, enum turn_work work,
                    const struct notifier *notifier, struct error *err)
{
    AUTO_CHANGE_SET struct change_set set;
    if (change_set_open(state, STORE_UNDO, id, false, &set, err) < 0) {
        change_set_discard_draft(state, STORE_UNDO, id);
        return err->number == ENOENT ? 0 : -1;
    }
    AUTO_WORK_TREE struct work_tree folder = work_tree_at(set.destination, set.project.repository);
    int result = folder.fd < 0 && errno != ENOENT ? error_errno(err, "open it")
                 : work == WORK_RELEASE           ? settle_release(&set, folder, err)
                 : work == WORK_APPLY             ? roll_back_apply(&set, folder, notifier, err)
                                                  : roll_back_undo(&set, folder, notifier, err);
    if (result == 0)
        return 0;
    change_set_touch(&set);
    error_context(err, "%s is half changed by %s, and cannot be mended yet", set.destination, id);
    return error_advise(err, "nothing is lost, and each command tries again");
}
