/* A note has a change set's first line, a struct noted_order, the destination, and then a struct
 * noted_input for each rule and input. */
#include "supervisor/job/rescue_note.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/steps.h"

#define DRAFT RESCUE_NOTE ".new"
#define LARGEST_NOTE (4 * GIB)
#define FLUSH_SIZE (256 * KIB)

/* Followed by the path and its NUL. One with no mode is no input, and its `input` says what it is.
 */
struct noted_input {
    uint32_t mode, host_mode, input;
    uint8_t is_mount_point, is_below, is_unread, is_staged;
    uint64_t size, modified_ns, inode, changed_ns;
    struct digest digest, staged;
};

enum noted_text {
    NOTED_HIDDEN,
    NOTED_KEEP,
    NOTED_ALLOW, /* plus the kind of finding */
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

static void add_text(struct buffer *text, unsigned meaning, const char *path)
{
    add_input(text, &(struct manifest_entry){ .path = (char *)path, .input = meaning });
}

static void read_text(unsigned meaning, const char *path, struct rescue *rescue)
{
    if (meaning == NOTED_HIDDEN)
        strings_add(&rescue->inputs.layer.hidden, path);
    else if (meaning == NOTED_KEEP)
        strings_add(&rescue->rules.keep, path);
    else if (meaning < NOTED_ALLOW + FINDING_KIND_COUNT)
        *VECTOR_ADD(&rescue->rules.allow) =
            (struct output_allowance){ meaning - NOTED_ALLOW, *path ? xstrdup(path) : NULL };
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
    struct noted_order noted = { plan->outputs.usual, job->session != NULL, job->inputs.is_layered,
                                 order.in_place, (uint8_t)order.own_input };
    AUTO_CHANGE_SET struct change_set head = change_set_for(&origin);
    AUTO_BUFFER struct buffer text = { 0 };
    change_set_format(&head, &text);
    buffer_add(&text, &noted, sizeof(noted));
    buffer_format(&text, "%s%c", destination ? destination : "", '\0');
    VECTOR_EACH (path, &job->inputs.layer.hidden)
        add_text(&text, NOTED_HIDDEN, *path);
    VECTOR_EACH (glob, &plan->outputs.keep)
        add_text(&text, NOTED_KEEP, *glob);
    VECTOR_EACH (allowance, &plan->outputs.allow)
        add_text(&text, NOTED_ALLOW + allowance->kind, allowance->match ? allowance->match : "");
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
    int state = options->state->fd;
    AUTO_CLOSE int folder = state_folder(options->state, SCRATCH_FOLDER, &(struct error){ 0 });
    AUTO_FREE char *name = note_name(job->id.text), *draft = xformat(DRAFT, job->id.text);
    AUTO_CLOSE int fd = open_beneath(state, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    bool is_noted = fd >= 0 && write_note(job, fd) == 0 && renameat(state, draft, state, name) == 0;
    if (!is_noted)
        rescue_forget(options->state, job->id.text);
    job->can_be_rescued =
        is_noted && is_on_disk && input_in_place(options->plan, options->destination) >= 0;
}

void rescue_forget(const struct state *state, const char *id)
{
    AUTO_FREE char *name = note_name(id), *draft = xformat(DRAFT, id);
    unlinkat(state->fd, name, 0);
    unlinkat(state->fd, draft, 0);
}

static bool read_inputs(const char *at, const char *end, struct rescue *rescue)
{
    struct noted_input noted;
    for (const char *path; at < end; at = path + strlen(path) + 1) {
        path = at + sizeof(noted);
        if (path >= end || !memchr(path, '\0', (size_t)(end - path)))
            return false;
        memcpy(&noted, at, sizeof(noted));
        if (!noted.mode) {
            read_text(noted.input, path, rescue);
            continue;
        }
        *VECTOR_ADD(&rescue->inputs.manifest) = (struct manifest_entry){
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

static bool parse(const struct buffer *text, struct rescue *rescue)
{
    const char *end = text->data + text->size, *rest = memchr(text->data, '\n', text->size);
    if (!rest || (size_t)(end - ++rest) <= sizeof(rescue->order) ||
        !change_set_parse(text->data, (size_t)(rest - text->data), &rescue->origin))
        return false;
    memcpy(&rescue->order, rest, sizeof(rescue->order));
    rescue->rules = (struct output_rules){ .usual = rescue->order.usual,
                                           .max_size = rescue->origin.max_size,
                                           .max_entries = rescue->origin.max_entries,
                                           .max_depth = rescue->origin.max_depth,
                                           .quarantine = true };
    const char *destination = rest + sizeof(rescue->order);
    rescue->destination = *destination ? xstrdup(destination) : NULL;
    return (rest = memchr(destination, '\0', (size_t)(end - destination))) &&
           (rescue->origin.destination || !rescue->order.is_layered) &&
           read_inputs(rest + 1, end, rescue);
}

int rescue_read(const struct state *state, const char *id, struct rescue *rescue, struct error *err)
{
    AUTO_FREE char *name = note_name(id);
    AUTO_BUFFER struct buffer text = { 0 };
    *rescue = (struct rescue){ NO_CHANGE_SET };
    if (read_file(state->fd, name, LARGEST_NOTE, &text) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "read %s/%s", state->path, name);
    return parse(&text, rescue);
}

void rescue_free(struct rescue *rescue)
{
    change_set_free(&rescue->origin);
    free(rescue->destination);
    output_rules_free(&rescue->rules);
    inputs_free(&rescue->inputs);
}
