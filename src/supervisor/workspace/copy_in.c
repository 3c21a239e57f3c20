#include <errno.h>
#include <limits.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/workspace/credential_files.h"
#include "supervisor/workspace/git_settings.h"
#include "supervisor/workspace/inputs.h"
#include "supervisor/workspace/tracked.h"

struct copying {
    struct inputs *inputs;
    const struct plan *plan;
    const struct job_files *files;
    bool takes_below;   /* and nothing else */
    const char *stored; /* the present entry's path in the scratch's workspace */
    struct feed *feed;
    VECTOR(struct work_tree) sources; /* one for each input */
    struct withheld_files credentials;
    struct tracked_files tracked;
    char block[SECRET_FILE_HEAD];
};

static const char *path_in_input(const struct copying *copying, const struct manifest_entry *entry)
{
    return path_below(entry->path, copying->plan->inputs.items[entry->input].target);
}

static int open_in_input(const struct path_grant *input, struct work_tree source, const char *path,
                         int flags)
{
    if (input->is_folder)
        return work_tree_open(source, path_below(path, input->target), flags);
    return open(fd_path(source.fd).text, flags | O_CLOEXEC);
}

static int open_entry(const struct copying *copying, const struct manifest_entry *entry, int flags)
{
    return open_in_input(&copying->plan->inputs.items[entry->input],
                         copying->sources.items[entry->input], entry->path, flags);
}

int input_open_original(const void *context, const struct manifest_entry *entry)
{
    const struct plan *plan = context;
    struct stat status;
    struct error ignored;
    if (!S_ISREG(entry->mode) || entry->is_mount_point || entry->input >= plan->inputs.count)
        return -1;
    const struct path_grant *input = &plan->inputs.items[entry->input];
    AUTO_WORK_TREE struct work_tree source = input_open(plan, entry->input, &status, &ignored);
    return source.fd < 0 ? -1 : open_in_input(input, source, entry->path, O_RDONLY | O_NONBLOCK);
}

static bool is_credential(struct copying *copying, const struct manifest_entry *entry, size_t size)
{
    const struct path_grant *input = &copying->plan->inputs.items[entry->input];
    const char *path = path_in_input(copying, entry);
    const char *kind = credential_file_kind(input, path, copying->block, size);
    if (!kind || is_packages_own(copying->plan, entry->path) ||
        credential_file_included(copying->plan, entry->path,
                                 input->is_folder ? path : path_name(input->source)) ||
        (size < SECRET_FILE_HEAD &&
         tracked_as_it_is(&copying->tracked, entry->path, copying->block, size)))
        return false;
    withheld_files_add(&copying->credentials, entry->path, kind);
    return true;
}

static void send_data(struct feed *feed, struct manifest_entry *entry, const char *data,
                      size_t size)
{
    for (size_t piece; size; data += piece, size -= piece) {
        piece = MIN(size, SECRET_FILE_HEAD);
        feed_record(feed, (struct step_header){ STEP_TREE_DATA, 0, entry->size }, NULL, data,
                    piece);
        entry->size += piece;
    }
}

static void end_file(struct feed *feed, const struct manifest_entry *entry)
{
    feed_step(feed,
              (struct step_header){ STEP_TREE_FILE_END, entry->mode & 0777, entry->modified_ns },
              NULL, NULL);
}

static void copy_text(struct copying *copying, struct manifest_entry *entry,
                      const struct buffer *content)
{
    entry->modified_ns = clock_wall_ms() * 1000000;
    entry->digest = digest_of(buffer_text(content), content->size);
    feed_text(copying->feed, STEP_TREE_FILE, copying->stored, NULL);
    send_data(copying->feed, entry, content->data, content->size);
    end_file(copying->feed, entry);
}

static void leave_out(struct copying *copying, struct manifest_entry *entry)
{
    entry->mode = 0;
    strings_add(&copying->inputs->layer.hidden, entry->path);
}

/* A project's git needs its settings, so it gets them without their credentials. They are then not
 * the host's file, and cannot replace it. */
static void withhold(struct copying *copying, struct manifest_entry *entry, size_t size)
{
    AUTO_BUFFER struct buffer kept = { 0 };
    if (copying->plan->project.top && strcmp(path_name(entry->path), "config") == 0 &&
        glob_matches(GIT_NAME, entry->path))
        git_strip_settings(copying->block, size, &kept);
    if (!kept.size || secret_file_kind(GIT_NAME "/config", kept.data, kept.size)) {
        leave_out(copying, entry);
        return;
    }
    entry->host_mode = 0;
    entry->input = INPUT_PUT;
    copy_text(copying, entry, &kept);
}

/* It may have become a FIFO since it was listed, so opening it must not wait. */
static int copy_file(struct copying *copying, struct manifest_entry *entry)
{
    AUTO_CLOSE int fd = open_entry(copying, entry, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    ssize_t got = S_ISREG(status.st_mode) ? read_full(fd, copying->block, SECRET_FILE_HEAD) : -1;
    if (got < 0)
        return -1;
    if (is_credential(copying, entry, (size_t)got)) {
        withhold(copying, entry, (size_t)got);
        return 0;
    }
    entry->modified_ns = modified_ns(&status);
    feed_text(copying->feed, STEP_TREE_FILE, copying->stored, NULL);
    struct hasher hasher;
    hasher_start(&hasher);
    while (got > 0 && !copying->feed->failure) {
        send_data(copying->feed, entry, copying->block, (size_t)got);
        hasher_add(&hasher, copying->block, (size_t)got);
        got = got < SECRET_FILE_HEAD ? 0 : read_full(fd, copying->block, SECRET_FILE_HEAD);
    }
    end_file(copying->feed, entry);
    entry->digest = hasher_digest(&hasher);
    return got < 0 ? -1 : 0;
}

static int copy_link(struct copying *copying, struct manifest_entry *entry)
{
    AUTO_CLOSE int fd = open_entry(copying, entry, O_PATH | O_NOFOLLOW);
    ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", copying->block, PATH_MAX);
    struct stat status;
    if (length < 0 || fstat(fd, &status) < 0)
        return -1;
    copying->block[length] = '\0';
    entry->digest = digest_of(copying->block, (size_t)length);
    entry->modified_ns = modified_ns(&status);
    struct step_header step = { .kind = STEP_TREE_SYMLINK, .number = entry->modified_ns };
    feed_step(copying->feed, step, copying->stored, copying->block);
    return 0;
}

static int copy_entry(struct copying *copying, struct manifest_entry *entry, struct error *err)
{
    AUTO_FREE char *stored = boundary_stored_path(copying->plan, entry->path);
    copying->stored = stored;
    entry->is_below = entry->is_unread = false;
    entry->size = 0;
    if (S_ISDIR(entry->mode)) {
        entry->mode |= 0700;
        struct step_header step = { .kind = STEP_TREE_FOLDER, .flags = entry->mode & 0777 };
        feed_step(copying->feed, step, stored, NULL);
        return 0;
    }
    if (entry->input >= copying->plan->inputs.count) {
        copy_text(copying, entry,
                  &copying->files->items[entry->input - copying->plan->inputs.count].content);
        return 0;
    }
    if ((S_ISLNK(entry->mode) ? copy_link(copying, entry) : copy_file(copying, entry)) == 0)
        return 0;
    bool is_closed = errno == EACCES && copying->plan->project.top && !entry->input;
    if (is_closed)
        strings_add(&copying->inputs->unreadable, entry->path);
    if (is_closed || errno == ENOENT) {
        leave_out(copying, entry);
        return 0;
    }
    error_errno(err, "read the input %s", entry->path);
    return error_classify(err, ERROR_FAILED, REMEDY_EXCLUDE_INPUT, NULL);
}

static int copy_all(struct copying *copying, struct manifest *manifest, struct error *err)
{
    struct stat status;
    for (unsigned input = 0; input < copying->plan->inputs.count; input++)
        if ((*VECTOR_ADD(&copying->sources) = input_open(copying->plan, input, &status, err)).fd <
            0)
            return -1;
    VECTOR_EACH (entry, manifest) {
        if (copying->feed->failure)
            return feed_flush(copying->feed, err);
        if (!entry->is_mount_point && entry->is_below == copying->takes_below &&
            copy_entry(copying, entry, err) < 0)
            return -1;
    }
    return 0;
}

/* So far the list holds those that inputs.c could not take, and the mounts' by absolute paths. */
static void tell_uncopied(const struct inputs *inputs)
{
    AUTO_STRINGS struct strings paths = { 0 };
    VECTOR_EACH (path, &inputs->left_out)
        if (**path != '/')
            strings_add(&paths, *path);
    if (!paths.count)
        return;
    AUTO_FREE char *names = text_few_of(&paths);
    notify(inputs->options->notifier, "left out %s: sockets, FIFOs and devices are never copied",
           names);
}

static void tell_unreadable(struct inputs *inputs)
{
    if (!inputs->unreadable.count)
        return;
    AUTO_FREE char *names = text_few_of(&inputs->unreadable);
    notify(inputs->options->notifier, "left out %s, which you cannot read", names);
    strings_add_all(&inputs->left_out, &inputs->unreadable);
    strings_free(&inputs->unreadable);
}

static int copy(struct inputs *inputs, bool takes_below, struct feed *feed, struct error *err)
{
    if (!inputs->manifest.count)
        return 0;
    AUTO_FREE struct copying *copying = xcalloc(1, sizeof(*copying));
    copying->inputs = inputs;
    copying->takes_below = takes_below;
    copying->plan = inputs->plan;
    copying->files = inputs->files;
    copying->feed = feed;
    copying->tracked.inputs = inputs;
    int result = copy_all(copying, &inputs->manifest, err);
    if (result == 0) {
        if (!takes_below)
            tell_uncopied(inputs);
        tell_unreadable(inputs);
        withheld_files_tell(&copying->credentials, inputs);
    }
    VECTOR_EACH (source, &copying->sources)
        work_tree_close(source);
    free(copying->sources.items);
    strings_free(&copying->credentials.paths);
    strings_free(&copying->tracked.lines);
    return result;
}

int inputs_copy(struct inputs *inputs, struct feed *feed, struct error *err)
{
    int result = copy(inputs, false, feed, err);
    strings_sort(&inputs->layer.hidden);
    return result;
}

int inputs_copy_rest(struct inputs *inputs, struct feed *feed, struct error *err)
{
    inputs->is_layered = false;
    if (!*inputs->misfit.text)
        return copy(inputs, true, feed, err);
    *err = inputs->misfit;
    return error_context(err, "this machine cannot put an overlay on %s, so it must be copied",
                         inputs->plan->inputs.items[0].given);
}
