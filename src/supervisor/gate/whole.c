/* Releases a change set whole or not at all: compares it with the destination, keeps both sides of
 * each change for undo, and only then writes. */
#include <errno.h>
#include <string.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/changes/transaction.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/gate/overwrite.h"
#include "supervisor/gate/steps.h"

struct item {
    struct output *output; /* or a removal */
    struct file_state now;
    bool left_alone;
};

struct release {
    const struct gate_order *order;
    struct gate_result *result;
    struct destination_view view;
    VECTOR(struct item) items; /* by path */
    struct strings missing_parents;
    mode_t umask;
};

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct item *)first)->output->path,
                  ((const struct item *)second)->output->path);
}

static struct item *find_item(const struct release *release, const char *path)
{
    struct item key = { &(struct output){ .path = (char *)path } };
    return bsearch(&key, release->items.items, release->items.count, sizeof(key), by_path);
}

/* Whether the removals take all that a folder holds. They have been judged already. */
static bool will_be_empty(const struct release *release, const char *path)
{
    AUTO_CLOSE int fd =
        work_tree_open(gate_destination(release->order), path, O_PATH | O_DIRECTORY);
    AUTO_CLOSEDIR DIR *folder = folder_open(fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_FREE char *inside = path_join(path, entry->d_name);
        const struct item *item = find_item(release, inside);
        if (!item || item->output->mode || item->left_alone)
            return false;
    }
    return !errno;
}

/* A parent that is no part of the change set must be a folder, or be made. */
static int judge_parents(struct release *release, struct output *output)
{
    AUTO_FREE char *path = xstrdup(output->path);
    for (char *slash; (slash = strrchr(path, '/'));) {
        AUTO_FILE_STATE struct file_state parent = { 0 };
        *slash = '\0';
        const struct item *item = find_item(release, path);
        if (item && S_ISDIR(item->output->mode))
            break;
        if (file_state_read(gate_destination(release->order), path, NULL, &parent) < 0)
            return -1;
        if (parent.mode && !S_ISDIR(parent.mode))
            judge_blocked(release->order->rules, output, S_ISLNK(parent.mode));
        if (parent.mode)
            break;
        strings_add(&release->missing_parents, path);
    }
    return 0;
}

static bool has_its_bytes(const struct file_state *now, const struct output *output)
{
    return S_ISREG(now->mode) == S_ISREG(output->mode) && now->hashed && output->hashed &&
           digest_equal(&now->digest, &output->digest);
}

static int judge(struct release *release, struct item *item)
{
    struct output *output = item->output;
    const struct file_state *now = &item->now;
    const struct ancestry *ancestry = output->ancestry;
    bool in_place = release->order->in_place;
    bool was_folder = ancestry && S_ISDIR(ancestry->input.mode) &&
                      (in_place || !output->mode || ancestry->input_is_own);
    if (file_state_read(gate_destination(release->order), output->path,
                        in_place && ancestry ? &ancestry->input : NULL, &item->now) < 0 ||
        (output->mode && !now->mode && judge_parents(release, output) < 0))
        return -1;
    if (S_ISDIR(now->mode) && S_ISDIR(output->mode)) {
        item->left_alone = !was_folder;
    } else if (S_ISDIR(now->mode) && was_folder) {
        item->left_alone = !will_be_empty(release, output->path);
        if (item->left_alone && output->mode)
            output_find(output, release->order->rules, FINDING_OVERWRITE,
                        "it would replace a folder with files that the job never saw")
                ->final = true;
    } else if (!output->mode &&
               (!now->mode || !ancestry ||
                (!ancestry->input_is_own && !same_content(now, &ancestry->input)))) {
        item->left_alone = true;
    } else {
        judge_overwrite(&release->view, output, now);
        item->left_alone = in_place && has_its_bytes(now, output) &&
                           !(ancestry && same_content(now, &ancestry->input)) &&
                           !output_has(output, FINDING_OVERWRITE);
    }
    return 0;
}

/* A folder's contents are judged before it, since it is removed only if they all are. */
static int judge_all(struct release *release, struct error *err)
{
    struct outputs *lists[] = { &release->result->outputs, &release->result->removals };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        VECTOR_EACH (output, lists[i])
            VECTOR_ADD(&release->items)->output = output;
    qsort(release->items.items, release->items.count, sizeof(struct item), by_path);
    for (size_t i = release->items.count; i--;) {
        struct item *item = &release->items.items[i];
        const struct finding *obstacle = output_obstacle(item->output);
        if (!(obstacle && obstacle->final) && judge(release, item) < 0)
            return error_errno(err, "read %s", item->output->path);
    }
    return 0;
}

static bool may_go(const struct release *release)
{
    VECTOR_EACH (item, &release->items)
        if (output_obstacle(item->output))
            return false;
    return !release->order->stopped && !gate_failed_any(release->result);
}

/* In place it has the job's mode and time, and its old owner. Its owner can always read it. */
static struct file_state state_after(const struct release *release, const struct item *item)
{
    const struct file_state *now = &item->now;
    struct file_state after = output_state(item->output);
    bool is_folder = S_ISDIR(after.mode);
    if (!after.mode)
        return after;
    after.mode = (after.mode & (S_IFMT | 0777)) | (is_folder ? 0500 : 0400);
    if (!release->order->in_place) {
        after.mode = (after.mode | (is_folder ? 0777 : 0)) & ~(after.target ? 0 : release->umask);
        after.modified_ns = clock_wall_ms() * 1000000;
    } else if (now->mode) {
        after.mode |= is_folder && S_ISDIR(now->mode) ? now->mode & 07000 : 0;
        after.has_owner = true;
        after.uid = now->uid;
        after.gid = now->gid;
    }
    return after;
}

static int keep_both_sides(const struct release *release, struct change_set *set,
                           struct output *output, struct change *change, struct error *err)
{
    struct file_state *before = &change->side[SIDE_BEFORE], *after = &change->side[SIDE_AFTER];
    struct copy_source source;
    AUTO_CLOSE int opened = -1;
    if (is_readable(release->order->cancel_fd))
        return error_set(err, "it was interrupted");
    if (S_ISREG(after->mode) && !find_source(release->order, output, &source, &opened))
        return error_set(err, "%s changed while it was being read", output->path);
    if (S_ISREG(after->mode) && change_set_add_data(set, output->path, &source, after, err) < 0)
        return -1;
    if (!S_ISREG(before->mode))
        return 0;
    if (!has_its_bytes(before, output))
        return change_set_add_file(set, gate_destination(release->order), output->path, before,
                                   err);
    before->stored = true;
    before->offset = after->offset;
    return 0;
}

static int fill_set(struct release *release, struct change_set *set, struct error *err)
{
    VECTOR_EACH (item, &release->items) {
        if (item->left_alone)
            continue;
        struct change *change = VECTOR_ADD(&set->changes);
        *change = (struct change){ xstrdup(item->output->path),
                                   { file_state_copy(&item->now), state_after(release, item) },
                                   findings_copy(&item->output->findings) };
        if (keep_both_sides(release, set, item->output, change, err) < 0)
            return -1;
    }
    strings_sort(&release->missing_parents);
    VECTOR_EACH (path, &release->missing_parents)
        if (path == release->missing_parents.items || strcmp(*path, path[-1]) != 0)
            *VECTOR_ADD(&set->changes) =
                (struct change){ xstrdup(*path),
                                 .side[SIDE_AFTER].mode = S_IFDIR | (0777 & ~release->umask) };
    change_set_sort(set);
    return 0;
}

/* If the rollback fails too, the set and its mark stay for the next command. */
static int write_set(struct release *release, struct turn *turn, struct error *err)
{
    const struct gate_order *order = release->order;
    AUTO_CHANGE_SET struct change_set set = change_set_for(order);
    struct error worse;
    set.passed = true;
    set.also_waits = order->held == HELD_WAITS_ALREADY;
    if (change_set_begin(&set, order->state, STORE_UNDO, err) < 0 ||
        turn_begin_work(turn, &set, WORK_APPLY, err) < 0)
        return -1;
    int result = fill_set(release, &set, err);
    if (result == 0 && set.changes.count && (result = change_set_save(&set, true, err)) == 0) {
        result = transaction_run(&set, gate_destination(order), SIDE_AFTER, order->cancel_fd, err);
        if (result == 0 && turn_finish_work(turn) < 0)
            result = error_errno(err, "note in %s that it is done", order->state->path);
        if (result < 0 &&
            transaction_roll_back(&set, gate_destination(order), SIDE_BEFORE, &worse) < 0) {
            notify(order->notifier,
                   "%s is half changed, as the rollback failed too: %s; nothing is lost, and each "
                   "command tries again",
                   order->destination, worse.text);
            return -1;
        }
    }
    if (result == 0 && set.changes.count)
        release->result->undo = change_set_kept(&set);
    else
        change_set_remove(order->state, STORE_UNDO, set.id.text);
    turn_finish_work(turn);
    return result;
}

static void note_released(struct release *release)
{
    VECTOR_EACH (item, &release->items) {
        struct output *output = item->output;
        output->verdict = OUTPUT_RELEASED;
        output->replaced =
            item->now.mode && !item->left_alone && !has_its_bytes(&item->now, output);
        if (!release->order->in_place && output->hashed)
            ledger_add(&release->view.ledger, output->path, &output->digest);
    }
}

void release_whole(const struct gate_order *order, struct gate_result *result)
{
    struct release release = { order, result, .umask = umask(077) };
    AUTO_TURN struct turn turn = NO_TURN;
    struct error err;
    umask(release.umask);
    inspect_outputs(order, result, NULL);
    if (!order->review && !order->stopped)
        make_room_for_undo(order, result);
    if (gate_failed_any(result) ||
        turn_take(&turn, order->state, order->destination, order->cancel_fd, order->notifier,
                  &result->trouble) < 0)
        return;
    view_start(&release.view, order, &result->outputs);
    result->paused = pause_is_on(order->state);
    if (judge_all(&release, &result->trouble) == 0 && !result->paused && !order->review &&
        may_go(&release) && write_set(&release, &turn, &result->trouble) == 0)
        note_released(&release);
    if (view_finish(&release.view, &err) < 0)
        notify_error(order->notifier, &err);
    VECTOR_EACH (item, &release.items)
        file_state_free(&item->now);
    free(release.items.items);
    strings_free(&release.missing_parents);
}
