/* A scratch on disk outlasts a supervisor that is killed, and a power cut. One in memory has a
 * holder. Either may have a day's work, which is turned into a waiting change set here. */
#include <errno.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/job/rescue_note.h"

/* Of work on a disk, all or nothing is kept, since it can be tried again. */
static int keep_workspace(const struct state *state, const char *id, struct rescue *rescue,
                          int held_fd, struct job_id *kept, struct error *err)
{
    const struct change_set *head = &rescue->origin;
    struct inputs *inputs = &rescue->inputs;
    const struct plan plan = { .project = head->project };
    struct gate_order order = {
        .source = SOURCE_WORKSPACE,
        .source_fd = -1,
        .layer = rescue->order.is_layered ? &inputs->layer : NULL,
        .project = head->project.top ? &head->project : NULL,
        .inputs = &inputs->manifest,
        .rules = &rescue->rules,
        .destination = rescue->destination,
        .destination_fd = -1,
        .way = WAY_NONE,
        .in_place = rescue->order.in_place,
        .own_input = rescue->order.own_input,
        .stopped = "its supervisor was killed",
        .state = state,
        .job_id = id,
        .held = HELD_WAITS,
        .folder = head->folder,
        .notifier = &silent_notifier,
        .cancel_fd = -1,
        .source_stays = held_fd < 0,
    };
    struct gate_result result = { 0 };
    AUTO_FREE char *path = xformat(SCRATCH_FOLDER "/%s/workspace", id);
    AUTO_CLOSE int on_disk =
        held_fd < 0 ? open_beneath(state->fd, path, O_PATH | O_DIRECTORY, 0) : -1;
    if (held_fd < 0 && on_disk < 0 && errno == ENOENT)
        return 0;
    if (rescue->order.is_layered)
        inputs->layer.originals = work_tree_at(head->destination, head->project.repository);
    bool is_kept = open_stored_source(&plan, MAX(held_fd, on_disk), &order, err) == 0 &&
                   gate_collect(&order, &result, err) == 0 &&
                   gate_release(&order, &result, err) == 0;
    job_close_source(&order);
    if (*result.waiting.id.text && (is_kept || !order.source_stays))
        *kept = result.waiting.id;
    else if (*result.waiting.id.text)
        change_set_remove(state, STORE_WAITING, result.waiting.id.text);
    gate_result_free(&result);
    return is_kept ? 0 : -1;
}

static bool has_set(const struct state *state, enum change_store store, const char *id,
                    bool must_be_whole)
{
    AUTO_CHANGE_SET struct change_set set;
    if (change_set_open(state, store, id, false, &set, &(struct error){ 0 }) < 0)
        return false;
    VECTOR_EACH (change, &set.changes)
        if (change->refused && must_be_whole)
            return false;
    return true;
}

/* Whether the supervisor had stored the work before it died. A session's set may be an undone one.
 * And a set may lack files, which a disk still has. */
static bool is_stored(const struct state *state, const char *id, const struct rescue *rescue,
                      bool is_on_disk)
{
    return !rescue->order.is_session &&
           ((rescue->order.in_place && has_set(state, STORE_UNDO, id, is_on_disk)) ||
            has_set(state, STORE_WAITING, id, is_on_disk));
}

int rescue_work(const struct state *state, const char *id, int held_fd, struct job_id *kept,
                struct error *err)
{
    __attribute__((cleanup(rescue_free))) struct rescue rescue;
    int is_noted = rescue_read(state, id, &rescue, err);
    change_set_discard_draft(state, STORE_WAITING, id);
    if (is_noted < 0)
        return -1;
    if (is_noted && !is_stored(state, id, &rescue, held_fd < 0) &&
        keep_workspace(state, id, &rescue, held_fd, kept, err) < 0)
        return held_fd >= 0
                   ? -1
                   : error_context(err, "the work of job %s stays in %s/" SCRATCH_FOLDER " for now",
                                   id, state->path);
    rescue_forget(state, id);
    return 0;
}
