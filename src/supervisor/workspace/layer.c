/* Chooses what of an input need not be copied, because an overlay can show it. The rest is copied
 * into the upper layer: what the overlay could not change, and what may hold a credential. */
#include "supervisor/workspace/layer.h"

#include <string.h>

#include "base/fd.h"
#include "base/host/parallel.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/workspace/credential_files.h"

#define MOST_GUARDED_FOLDERS 200
/* How many entries a thread takes at a time. */
#define SHARE 512

/* An overlay also shows the files that the host makes later, and late_files.c notices them only
 * after a moment. These names are hidden beforehand, at the top and beside each file that marks a
 * package. */
static const char *const guarded_names[] = {
    ".env",         ".env.local",       ".env.development", ".env.development.local",
    ".env.test",    ".env.test.local",  ".env.production",  ".env.production.local",
    ".env.staging", ".envrc",           ".npmrc",           ".pypirc",
    ".netrc",       ".git-credentials", "credentials.json", "secrets.toml",
};

static const char *const package_marks[] = {
    "package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod", "Gemfile",
};

/* The kernel refuses to copy up a file whose owner or group the job's namespace does not have. And
 * a file with a credential file's name is harmless now at best, and may be given a token later. */
bool layer_can_show(const struct layer_choice *choice, const struct tree_entry *entry)
{
    const struct stat *status = &entry->status;
    return status->st_uid == choice->uid && status->st_gid == choice->gid &&
           !(S_ISREG(status->st_mode) && secret_file_name_suspect(entry->name));
}

static bool could_be_key(const struct manifest_entry *entry)
{
    return entry->is_below && S_ISREG(entry->mode) && entry->size >= SECRET_SMALLEST_KEY_FILE &&
           entry->size <= SECRET_LARGEST_KEY_FILE &&
           !credential_file_has_plain_ending(path_name(entry->path)) &&
           !strstr(entry->path, GIT_NAME "/objects/");
}

/* What starts as a key does, or cannot be read, is left to the copying, which judges it. */
static void look_for_key(void *context, size_t number)
{
    const struct inputs *inputs = context;
    struct manifest_entry *entry = &inputs->manifest.items[number];
    char head[SECRET_LARGEST_KEY_FILE];
    if (!could_be_key(entry) || is_packages_own(inputs->plan, entry->path))
        return;
    AUTO_CLOSE int fd = work_tree_open(inputs->layer.originals, entry->path, O_RDONLY | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
    entry->is_below = size >= 0 && !secret_file_may_be_key(head, (size_t)size);
}

static void guard_folder(struct inputs *inputs, const char *folder)
{
    for (size_t i = 0; i < ARRAY_LEN(guarded_names); i++) {
        AUTO_FREE char *path = path_join(folder, guarded_names[i]);
        if (!manifest_find(&inputs->manifest, path) &&
            !credential_file_included(inputs->plan, path, path))
            strings_add(&inputs->layer.hidden, path);
    }
}

static bool marks_package(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(package_marks); i++)
        if (strcmp(path_name(path), package_marks[i]) == 0)
            return !strstr(path, "node_modules/") && !strstr(path, "site-packages/");
    return false;
}

static void guard_names(struct inputs *inputs)
{
    AUTO_STRINGS struct strings folders = { 0 };
    strings_add(&folders, "");
    if (inputs->plan->project.top)
        strings_add(&folders, inputs->plan->project.part);
    VECTOR_EACH (entry, &inputs->manifest)
        if (folders.count < MOST_GUARDED_FOLDERS && marks_package(entry->path))
            strings_take(&folders, path_parent(entry->path));
    strings_sort(&folders);
    VECTOR_EACH (folder, &folders)
        if (folder == folders.items || strcmp(*folder, folder[-1]) != 0)
            guard_folder(inputs, *folder);
}

static void copy_parents(struct manifest *manifest, const char *path)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        struct manifest_entry *parent = manifest_find(manifest, above);
        if (parent && parent->is_below) {
            parent->is_below = false;
            parent->mode |= 0700;
        }
    }
}

void layer_prepare(struct inputs *inputs)
{
    in_parallel(inputs->manifest.count, SHARE, look_for_key, inputs);
    guard_names(inputs);
    VECTOR_EACH (path, &inputs->layer.hidden)
        copy_parents(&inputs->manifest, *path);
    VECTOR_EACH (entry, &inputs->manifest)
        if (!entry->is_below)
            copy_parents(&inputs->manifest, entry->path);
}
