/* A scratch on disk outlasts a supervisor that is killed, and a power cut. One in memory has a
 * holder. Either may have a day's work, which is turned into a waiting change set. That needs what
 * the job was given, which is noted in the state folder: the first line of a change set for the
 * folder that the inputs came from, a struct noted_order, the destination, and then the manifest.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/host/staging.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/steps.h"
#include "supervisor/job/steps.h"

#define LARGEST_NOTE (4 * GIB)
#define FLUSH_SIZE (256 * KIB)

struct noted_order {
    uint8_t is_session, is_layered, in_place, own_input;
};

/* Followed by the path and its NUL. One with no mode is hidden from the job. */
struct noted_input {
    uint32_t mode, host_mode, input;
    uint8_t is_mount_point, is_below, is_unread, is_staged;
    uint64_t size, modified_ns, inode, changed_ns;
    struct digest digest, staged;
};

static char *note_name(const char *id)
{
    return xformat(RESCUE_NOTE, id);
}

static void add_input(struct buffer *text, const struct manifest_entry *entry)
{
    struct noted_input noted = {
        entry->mode,          entry->host_mode, entry->input,        entry->is_mount_point,
        entry->is_below,      entry->is_unread, entry->staged.known, entry->size,
        entry->modified_ns,   entry->inode,     entry->changed_ns,   entry->digest,
        entry->staged.digest,
    };
    buffer_add(text, &noted, sizeof(noted));
    buffer_add(text, entry->path, strlen(entry->path) + 1);
}

/* All of a mirror's workspace is kept, which is not for its destination. */
static const char *destination_of(const struct job *job)
{
    const struct sandbox_options *options = &job->options;
    if (!options->destination)
        return first_top_folder(options->plan);
    return options->plan->outputs.mirror ? NULL : options->destination;
}

static int write_note(struct job *job, int fd)
{
    const struct plan *plan = job->options.plan;
    const char *destination = destination_of(job);
    struct gate_order order = job_make_gate_order(job, destination);
    bool has_origin = job->inputs.is_layered || plan->project.top;
    struct gate_order origin =
        has_origin ? job_make_gate_order(job, plan->inputs.items[0].source) : order;
    struct noted_order noted = { job->session != NULL, job->inputs.is_layered, order.in_place,
                                 (uint8_t)order.own_input };
    AUTO_CHANGE_SET struct change_set head = change_set_for(&origin);
    AUTO_BUFFER struct buffer text = { 0 };
    change_set_format(&head, &text);
    buffer_add(&text, &noted, sizeof(noted));
    buffer_format(&text, "%s%c", destination ? destination : "", '\0');
    VECTOR_EACH (path, &job->inputs.layer.hidden)
        add_input(&text, &(struct manifest_entry){ .path = *path });
    VECTOR_EACH (entry, &job->inputs.manifest) {
        if (entry->mode)
            add_input(&text, entry);
        if (text.size < FLUSH_SIZE)
            continue;
        if (write_all(fd, text.data, text.size) < 0)
            return -1;
        buffer_free(&text);
    }
    return write_all(fd, text.data, text.size);
}

bool job_keeps_work(const struct job *job)
{
    return job->options.plan->outputs.quarantine && (job->options.destination || job->session);
}

/* A job runs without the note if it cannot be written. An old one could be wrong, so it goes then.
 */
void job_note_for_rescue(struct job *job)
{
    const struct sandbox_options *options = &job->options;
    bool is_on_disk = options->plan->scratch == SCRATCH_DISK;
    if (!job_keeps_work(job) || !(is_on_disk || job->has_tried_holder))
        return;
    AUTO_CLOSE int folder = state_folder(options->state, SCRATCH_FOLDER, &(struct error){ 0 });
    AUTO_FREE char *name = note_name(job->id.text);
    AUTO_STAGED struct staged note = NOT_STAGED;
    bool is_noted = staged_create(&note, folder, 0600) >= 0 && write_note(job, note.fd) == 0 &&
                    staged_commit(&note, folder, path_name(name), true) == 0;
    if (!is_noted)
        rescue_forget(options->state, job->id.text);
    job->can_be_rescued =
        is_noted && is_on_disk && input_in_place(options->plan, options->destination) >= 0;
}

void rescue_forget(const struct state *state, const char *id)
{
    AUTO_FREE char *name = note_name(id);
    unlinkat(state->fd, name, 0);
}

static bool read_inputs(const char *at, const char *end, struct inputs *inputs)
{
    struct noted_input noted;
    for (const char *path; at < end; at = path + strlen(path) + 1) {
        path = at + sizeof(noted);
        if (path >= end || !memchr(path, '\0', (size_t)(end - path)) || !*path)
            return false;
        memcpy(&noted, at, sizeof(noted));
        if (!noted.mode) {
            strings_add(&inputs->layer.hidden, path);
            continue;
        }
        *VECTOR_ADD(&inputs->manifest) = (struct manifest_entry){
            .path = xstrdup(path),
            .mode = noted.mode,
            .host_mode = noted.host_mode,
            .is_mount_point = noted.is_mount_point,
            .is_below = noted.is_below,
            .is_unread = noted.is_unread,
            .input = noted.input,
            .size = noted.size,
            .modified_ns = noted.modified_ns,
            .inode = noted.inode,
            .changed_ns = noted.changed_ns,
            .digest = noted.digest,
            .staged = { noted.is_staged, noted.staged },
        };
    }
    return true;
}

/* What a note says. */
struct rescue {
    struct change_set origin;
    struct noted_order order;
    const char *destination; /* or NULL */
    struct inputs inputs;
};

static bool read_note(const struct buffer *text, struct rescue *rescue)
{
    const char *end = text->data + text->size, *rest = memchr(text->data, '\n', text->size);
    if (!rest || (size_t)(end - ++rest) <= sizeof(rescue->order) ||
        !change_set_parse(text->data, (size_t)(rest - text->data), &rescue->origin))
        return false;
    memcpy(&rescue->order, rest, sizeof(rescue->order));
    const char *destination = rest + sizeof(rescue->order);
    rescue->destination = *destination ? destination : NULL;
    return (rest = memchr(destination, '\0', (size_t)(end - destination))) &&
           (rescue->origin.destination || !rescue->order.is_layered) &&
           read_inputs(rest + 1, end, &rescue->inputs);
}

/* Of work on a disk, all or nothing is kept, since it can be tried again. */
static int keep_workspace(const struct state *state, const char *id, struct rescue *rescue,
                          int held_fd, struct job_id *kept, struct error *err)
{
    const struct change_set *head = &rescue->origin;
    struct inputs *inputs = &rescue->inputs;
    const struct plan plan = { .project = head->project };
    const struct output_rules rules = { .max_size = head->max_size,
                                        .max_entries = head->max_entries,
                                        .max_depth = head->max_depth,
                                        .quarantine = true };
    struct gate_order order = {
        .source = SOURCE_WORKSPACE,
        .source_fd = -1,
        .layer = rescue->order.is_layered ? &inputs->layer : NULL,
        .project = head->project.top ? &head->project : NULL,
        .inputs = &inputs->manifest,
        .rules = &rules,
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

static bool has_set(const struct state *state, enum change_store store, const char *id)
{
    AUTO_CHANGE_SET struct change_set set;
    return change_set_open(state, store, id, false, &set, &(struct error){ 0 }) == 0;
}

/* Whether the supervisor had stored the work before it died. A session's set may be an undone one.
 * And a set may lack files, which a disk still has. */
static bool is_stored(const struct state *state, const char *id, const struct rescue *rescue,
                      int held_fd)
{
    return held_fd >= 0 && !rescue->order.is_session &&
           ((rescue->order.in_place && has_set(state, STORE_UNDO, id)) ||
            has_set(state, STORE_WAITING, id));
}

int rescue_work(const struct state *state, const char *id, int held_fd, struct job_id *kept,
                struct error *err)
{
    AUTO_FREE char *name = note_name(id);
    AUTO_BUFFER struct buffer text = { 0 };
    struct rescue rescue = { NO_CHANGE_SET };
    change_set_discard_draft(state, STORE_WAITING, id);
    if (read_file(state->fd, name, LARGEST_NOTE, &text) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "read %s/%s", state->path, name);
    int result = read_note(&text, &rescue) && !is_stored(state, id, &rescue, held_fd)
                     ? keep_workspace(state, id, &rescue, held_fd, kept, err)
                     : 0;
    change_set_free(&rescue.origin);
    inputs_free(&rescue.inputs);
    if (result < 0 && held_fd >= 0)
        return -1;
    if (result < 0)
        return error_context(err, "the work of job %s stays in %s/" SCRATCH_FOLDER " for now", id,
                             state->path);
    rescue_forget(state, id);
    return 0;
}
