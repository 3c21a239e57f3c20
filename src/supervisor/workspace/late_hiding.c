/* Takes a file of the host's out of an overlay that is in use. The mark goes straight into the
 * upper layer, where it cannot replace a file of the job's, as removing it through the overlay
 * could. */
#include <errno.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/workspace/late_files.h"

struct hiding {
    struct late_files *late;
    struct inputs *inputs;
    struct work_tree overlay, upper;
};

static bool has(struct work_tree tree, const char *path)
{
    AUTO_CLOSE int fd = work_tree_open(tree, path, O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

/* The gate would take a folder that it does not know for one that the job has made. */
static void list_new_folders(const struct hiding *hiding, const char *folder)
{
    struct manifest added = { 0 };
    AUTO_FREE char *path = xstrdup(folder);
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        struct stat status;
        *end = '\0';
        if (!has(hiding->upper, path) && !manifest_find(&hiding->inputs->manifest, path) &&
            work_tree_stat(hiding->inputs->layer.originals, path, &status) == 0)
            *VECTOR_ADD(&added) =
                (struct manifest_entry){ xstrdup(path), S_IFDIR | (status.st_mode & 0777),
                                         status.st_mode, .is_below = true };
    }
    if (added.count)
        manifest_merge(&hiding->inputs->manifest, &added);
    manifest_free(&added);
}

/* Opens the folder in the upper layer. ENOENT if the overlay does not show the host's files there,
 * where the mark would be listed like a file. */
static int open_upper_folder(const struct hiding *hiding, const char *path)
{
    AUTO_CLOSE int shown = work_tree_open(hiding->overlay, path, O_PATH | O_DIRECTORY);
    if (shown < 0) {
        errno = errno == ENOTDIR || errno == ELOOP ? ENOENT : errno;
        return -1;
    }
    if (!has(hiding->upper, path)) {
        list_new_folders(hiding, path);
        /* This changes nothing, but has the overlay copy the folder up. */
        if (fchownat(shown, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH) < 0)
            return -1;
    }
    AUTO_CLOSE int folder = work_tree_open(hiding->upper, path, O_PATH | O_DIRECTORY);
    bool is_top = !*path || (hiding->upper.repository_fd && strcmp(path, GIT_NAME) == 0);
    if (folder < 0 || is_top || layer_shows_host(folder))
        return take_fd(&folder);
    errno = ENOENT;
    return -1;
}

/* A tmpfs of the job's cannot have a file of root's, so there the mark gets the folder's owner. A
 * process that changes its ids no longer dies with its parent, unless it asks again. */
static int mark_absent(int folder_fd, const char *name)
{
    struct stat folder;
    int parent_death_signal;
    if (mknodat(folder_fd, name, S_IFCHR, 0) == 0)
        return 0;
    if (errno != EOVERFLOW || fstat(folder_fd, &folder) < 0 ||
        prctl(PR_GET_PDEATHSIG, &parent_death_signal) < 0)
        return -1;
    gid_t own_gid = (gid_t)setfsgid(folder.st_gid);
    uid_t own_uid = (uid_t)setfsuid(folder.st_uid);
    int result = mknodat(folder_fd, name, S_IFCHR, 0), cause = errno;
    setfsuid(own_uid);
    setfsgid(own_gid);
    prctl(PR_SET_PDEATHSIG, (unsigned long)parent_death_signal);
    errno = cause;
    return result;
}

static int hide(const struct hiding *hiding, const char *path)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int folder = open_upper_folder(hiding, above);
    return folder < 0 ? -1 : mark_absent(folder, path_name(path));
}

static void note_hidden(const struct hiding *hiding, const struct unwanted_file *file)
{
    struct inputs *inputs = hiding->inputs;
    struct manifest_entry *listed = manifest_find(&inputs->manifest, file->path);
    if (listed)
        listed->mode = 0;
    strings_add(&inputs->layer.hidden, file->path);
    if (file->credential)
        strings_add(&inputs->left_out, file->path);
    late_files_note(hiding->late, file, 0);
}

/* Whether the matter is settled. What the job has of that name stays, though it may be a copy. */
static bool try_to_hide(const struct hiding *hiding, const struct unwanted_file *file,
                        bool *has_hidden)
{
    if (!has(hiding->inputs->layer.originals, file->path))
        return true;
    if (layer_claim(hiding->upper, file->path, true)) {
        late_files_note(hiding->late, file, ENOENT);
        return true;
    }
    if (hide(hiding, file->path) == 0) {
        note_hidden(hiding, file);
        return *has_hidden = true;
    }
    if (errno != ENOENT && errno != EEXIST)
        late_files_note(hiding->late, file, errno);
    return false;
}

bool late_files_hide(struct late_files *late, struct inputs *inputs, struct work_tree overlay,
                     struct work_tree upper)
{
    const struct hiding hiding = { late, inputs, overlay, upper };
    bool has_hidden = false;
    size_t kept = 0;
    VECTOR_EACH (file, &late->unwanted) {
        if (try_to_hide(&hiding, file, &has_hidden))
            free(file->path);
        else
            late->unwanted.items[kept++] = *file;
    }
    late->unwanted.count = kept;
    if (has_hidden)
        strings_sort(&inputs->layer.hidden);
    return has_hidden;
}
