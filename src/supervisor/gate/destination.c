/* Releases file by file into a folder. No symlink in it is followed, so none can redirect a write.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/gate/overwrite.h"
#include "supervisor/gate/steps.h"

struct destination {
    const struct gate_order *order;
    struct gate_result *result;
    struct destination_view view;
    struct turn turn;
    /* Each path is noted here before it changes, with what it had. */
    struct change_set undo;
    size_t noted;
    bool replaced_any, missed_any;
    struct error undo_trouble; /* empty while it can be written */
};

static void note_blocked(const struct destination *destination, struct output *output, int cause)
{
    if (cause == ELOOP || cause == ENOTDIR)
        judge_blocked(destination->order->rules, output, cause == ELOOP);
    else
        output->failure = cause;
}

static int start_undo(struct destination *destination, struct error *err)
{
    struct change_set *undo = &destination->undo;
    *undo = change_set_for(destination->order);
    undo->passed = true;
    if (change_set_begin(undo, destination->order->state, STORE_UNDO, err) < 0 ||
        turn_begin_work(&destination->turn, undo, WORK_RELEASE, err) < 0)
        return -1;
    return change_set_save(undo, false, err);
}

static int keep_replaced(struct destination *destination, struct change *change, struct error *err)
{
    struct file_state *before = &change->side[SIDE_BEFORE];
    const struct file_state *after = &change->side[SIDE_AFTER];
    if (!S_ISREG(before->mode) ||
        (S_ISREG(after->mode) && digest_equal(&before->digest, &after->digest)))
        return 0;
    return change_set_add_file(&destination->undo, gate_destination(destination->order),
                               change->path, before, err);
}

/* A new file is released even if that cannot be noted. Nothing is replaced then, and this gives an
 * errno. */
static int note_change(struct destination *destination, struct change *change)
{
    struct error err = destination->undo_trouble;
    if (!*err.text && keep_replaced(destination, change, &err) == 0 &&
        change_set_append(&destination->undo, change, &err) == 0) {
        destination->noted++;
        return 0;
    }
    if (!change->side[SIDE_BEFORE].mode) {
        destination->undo_trouble = err;
        destination->missed_any = true;
        return 0;
    }
    error_context(&err, "cannot keep the old %s for undo", change->path);
    note_trouble(destination->result, &err);
    return err.number ? err.number : EBUSY;
}

static void take_note_back(struct destination *destination, uint64_t index_size)
{
    int cause = errno;
    if (destination->undo.index_size != index_size) {
        change_set_truncate(&destination->undo, index_size);
        destination->noted--;
    }
    errno = cause;
}

static int open_or_make_folder(struct destination *destination, const char *path)
{
    int fd = open_beneath(destination->order->destination_fd, path, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT || !*path)
        return fd;
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = open_or_make_folder(destination, parent_path);
    if (parent < 0)
        return -1;
    uint64_t index_size = destination->undo.index_size;
    note_change(destination,
                &(struct change){ (char *)path, .side[SIDE_AFTER].mode = S_IFDIR | 0755 });
    if (mkdirat(parent, path_name(path), 0777) < 0) {
        take_note_back(destination, index_size);
        if (errno != EEXIST)
            return -1;
    }
    return open_beneath(parent, path_name(path), O_PATH | O_DIRECTORY, 0);
}

/* The mode and time come from the staged copy, to which the umask and the clock were applied. */
static struct file_state state_as_staged(const struct output *output, const struct staged *staged)
{
    struct file_state state = output_state(output);
    struct stat status;
    state.modified_ns = clock_wall_ms() * 1000000;
    if (staged->fd >= 0 && fstat(staged->fd, &status) == 0) {
        state.mode = status.st_mode;
        state.modified_ns = modified_ns(&status);
        state.staged = staged_files_of(output->path, staged->fd, 0, state.size);
    }
    return state;
}

static void commit(struct destination *destination, struct output *output, struct staged *staged,
                   struct file_state *now, int parent_if_open)
{
    AUTO_FREE char *parent_path = path_parent(output->path);
    AUTO_CLOSE int opened = parent_if_open < 0 ? open_or_make_folder(destination, parent_path) : -1;
    int parent = parent_if_open < 0 ? opened : parent_if_open;
    if (parent < 0) {
        note_blocked(destination, output, errno);
        return;
    }
    AUTO_FILE_STATE struct file_state after = state_as_staged(output, staged);
    struct change change = { output->path, { *now, after }, output->findings };
    struct draft_name draft;
    uint64_t index_size = destination->undo.index_size;
    output->failure = note_change(destination, &change);
    now->attributes = change.side[SIDE_BEFORE].attributes;
    if (output->failure)
        return;
    if (now->mode || output->target) {
        draft = draft_name(&destination->undo, output->path);
        staged->draft = draft.text;
    }
    if ((output->target && staged_link(staged, parent, output->target) < 0) ||
        staged_commit(staged, parent, path_name(output->path), now->mode) < 0) {
        take_note_back(destination, index_size);
        note_blocked(destination, output, errno);
    } else {
        output->verdict = OUTPUT_RELEASED;
        output->replaced = now->mode && !digest_equal(&now->digest, &output->digest);
        destination->replaced_any |= output->replaced;
        ledger_add(&destination->view.ledger, output->path, &output->digest);
    }
    /* While `parent` and the draft's name are still there. */
    staged_discard(staged);
}

/* The folder of a path that has nothing yet, or else -1. Most outputs are new, and this way their
 * path is walked once. */
static int open_parent_of_new(const struct gate_order *order, const char *path)
{
    struct stat status;
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent =
        open_beneath(order->destination_fd, parent_path, O_PATH | O_DIRECTORY, 0);
    bool is_new = parent >= 0 &&
                  fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 &&
                  errno == ENOENT;
    return is_new && !order->destination_repository_fd ? take_fd(&parent) : -1;
}

void destination_place(struct destination *destination, struct output *output,
                       struct staged *staged)
{
    AUTO_FILE_STATE struct file_state now = { 0 };
    AUTO_CLOSE int parent = open_parent_of_new(destination->order, output->path);
    if (parent < 0 &&
        (file_state_read(gate_destination(destination->order), output->path, NULL, &now) < 0 ||
         now.blocked)) {
        note_blocked(destination, output, now.blocked ? now.blocked : errno);
        return;
    }
    judge_overwrite(&destination->view, output, &now);
    if (output_obstacle(output))
        return;
    if (!now.mode || !destination->order->stopped)
        commit(destination, output, staged, &now, parent);
    else if ((now.mode & S_IFMT) == (output->mode & S_IFMT) &&
             digest_equal(&now.digest, &output->digest))
        output->verdict = OUTPUT_RELEASED;
}

void destination_make_folder(struct destination *destination, struct output *output)
{
    AUTO_CLOSE int fd = open_or_make_folder(destination, output->path);
    if (fd < 0)
        note_blocked(destination, output, errno);
    else
        output->verdict = OUTPUT_RELEASED;
}

static void finish_undo(struct destination *destination)
{
    const struct gate_order *order = destination->order;
    struct change_set *undo = &destination->undo;
    bool is_wanted = order->folder && destination->noted;
    if (destination->missed_any && order->folder)
        notify(order->notifier, "cordon undo will not remove all of this release: %s",
               destination->undo_trouble.text);
    if (is_wanted || destination->replaced_any) {
        change_set_touch(undo);
        destination->result->undo = change_set_kept(undo);
    } else if (*undo->id.text) {
        change_set_remove(order->state, STORE_UNDO, undo->id.text);
    }
}

int release_file_by_file(const struct gate_order *order, struct gate_result *result,
                         struct error *err)
{
    struct destination destination = { order, result, .undo = NO_CHANGE_SET };
    if (turn_take(&destination.turn, order->state, order->destination, order->cancel_fd,
                  order->notifier, &result->trouble) < 0) {
        VECTOR_EACH (output, &result->outputs)
            output->failure = result->trouble.number ? result->trouble.number : ECANCELED;
        turn_end(&destination.turn);
        return 0;
    }
    start_undo(&destination, &destination.undo_trouble);
    view_start(&destination.view, order, &result->outputs);
    inspect_outputs(order, result, &destination);
    int status = view_finish(&destination.view, err);
    finish_undo(&destination);
    turn_finish_work(&destination.turn);
    turn_end(&destination.turn);
    change_set_free(&destination.undo);
    return status;
}
