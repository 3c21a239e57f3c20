/* Reads the upper layer of an overlay, which holds only what the job touched. The inputs beneath it
 * were listed and not read, so each is read from the host when it is first needed. */
#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/host/parallel.h"
#include "base/path.h"
#include "supervisor/gate/steps.h"

#define FILES_AT_A_TIME 8
#define OPAQUE "user.overlay.opaque"
#define ORIGIN "user.overlay.origin"

/* Removing one name of a file moves the change time of its other names. */
static bool is_as_listed(const struct manifest_entry *input, const struct file_state *now)
{
    return now->inode == input->inode && now->mode == input->host_mode &&
           now->modified_ns == input->modified_ns && now->size == input->size &&
           (now->names > 1 || now->changed_ns == input->changed_ns);
}

void input_read_late(struct work_tree originals, struct manifest_entry *input)
{
    AUTO_FILE_STATE struct file_state now = { 0 };
    if (!input->is_unread || file_state_read(originals, input->path, NULL, &now) < 0 ||
        !now.hashed || !is_as_listed(input, &now))
        return;
    input->is_unread = false;
    input->digest = now.digest;
    input->staged = now.staged;
}

/* To an overlay, a character device 0:0 says that the name is absent. A job cannot make one. */
static bool is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && !status->st_rdev;
}

/* A folder that was removed and made again shows nothing of the layer beneath. */
static bool is_opaque(const struct tree_entry *entry)
{
    char mark = 0;
    AUTO_FREE char *path = path_join(fd_path(entry->parent_fd).text, entry->name);
    return lgetxattr(path, OPAQUE, &mark, 1) == 1 && mark == 'y';
}

bool layer_note(const struct gate_order *order, const struct tree_entry *entry)
{
    struct manifest *inputs = order->inputs;
    struct manifest_entry *input = manifest_find(inputs, entry->path);
    if (input && S_ISDIR(input->mode) && (!S_ISDIR(entry->status.st_mode) || is_opaque(entry))) {
        struct manifest inside = manifest_beneath(inputs, entry->path);
        VECTOR_EACH (covered, &inside)
            covered->fate = INPUT_DELETED;
    }
    if (input && is_whiteout(&entry->status))
        input->fate = INPUT_DELETED;
    return is_whiteout(&entry->status);
}

struct deleted {
    struct work_tree originals;
    VECTOR(struct manifest_entry *) inputs;
};

static void read_one(void *context, size_t number)
{
    const struct deleted *deleted = context;
    input_read_late(deleted->originals, deleted->inputs.items[number]);
}

void layer_read_deleted(const struct gate_order *order)
{
    struct deleted deleted = { order->layer->originals };
    VECTOR_EACH (input, order->inputs)
        if (input->fate == INPUT_DELETED && input->is_unread)
            *VECTOR_ADD(&deleted.inputs) = input;
    in_parallel(deleted.inputs.count, FILES_AT_A_TIME, read_one, &deleted);
    free(deleted.inputs.items);
}

static bool layer_hides(const struct layer *layer, const char *path)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *end = above + strlen(above); end; end = strrchr(above, '/')) {
        *end = '\0';
        size_t next = strings_count_before(&layer->hidden, above);
        if (next < layer->hidden.count && strcmp(layer->hidden.items[next], above) == 0)
            return true;
    }
    return false;
}

bool layer_showed_late(const struct gate_order *order, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = work_tree_open(order->layer->originals, path, O_PATH | O_NOFOLLOW);
    return fd >= 0 && fstat(fd, &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) && !layer_hides(order->layer, path);
}

/* The overlay gives a folder an origin once it has found that the host has one of the same name. If
 * the job has closed the folder, that cannot be read. */
bool layer_shows_host(int upper_folder_fd)
{
    return getxattr(fd_path(upper_folder_fd).text, ORIGIN, NULL, 0) >= 0 || errno != ENODATA;
}

/* An overlay that has a new folder in use never notices its namesake on the host. A file removed
 * there would leave no mark, and come back later. So that folder must never show the host's. */
bool layer_claim(struct work_tree upper, const char *path, bool is_new)
{
    struct stat status;
    AUTO_CLOSE int fd = upper.fd < 0 ? -1 : work_tree_open(upper, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (is_new && S_ISDIR(status.st_mode) && !layer_shows_host(fd))
        setxattr(fd_path(fd).text, OPAQUE, "y", 1, 0);
    return true;
}

struct late_removal {
    const struct gate_order *order;
    const char *top;
    struct outputs *removals;
};

static void add_late(const struct late_removal *late, const char *path, mode_t mode)
{
    if (!gate_wants(late->order->rules, path) ||
        !(S_ISDIR(mode) ? !layer_hides(late->order->layer, path)
                        : layer_showed_late(late->order, path)))
        return;
    struct output *removal = VECTOR_ADD(late->removals);
    removal->path = xstrdup(path);
    if (S_ISDIR(mode))
        removal->ancestry =
            ancestry_copy(&(struct ancestry){ .input.mode = mode, .input_is_own = true });
}

static enum tree_step add_late_entry(void *context, const struct tree_entry *entry,
                                     struct error *err)
{
    const struct late_removal *late = context;
    AUTO_FREE char *path = path_join(late->top, entry->path);
    (void)err;
    if (!entry->unlisted)
        add_late(late, path, entry->status.st_mode);
    return TREE_ENTER;
}

int layer_note_late_removal(const struct gate_order *order, const char *path,
                            struct gate_result *result, struct error *err)
{
    struct late_removal late = { order, path, &result->removals };
    struct stat status;
    if (!order->in_place || manifest_mention(order->inputs, path) || scope_keeps(order, path) ||
        layer_hides(order->layer, path))
        return 0;
    AUTO_CLOSE int fd = work_tree_open(order->layer->originals, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    size_t before = result->removals.count;
    add_late(&late, path, status.st_mode);
    if (result->removals.count > before)
        strings_add(&result->deleted, path);
    AUTO_CLOSE int folder = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? 0 : tree_walk(folder, add_late_entry, &late, err);
}
