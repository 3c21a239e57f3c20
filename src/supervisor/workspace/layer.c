/* Chooses what of an input need not be copied, because an overlay can show it. The rest is copied
 * into the upper layer: what the overlay could not change, and what may hold a credential. */
#include "supervisor/workspace/layer.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/workspace/credential_files.h"

#define MOST_GUARDED_FOLDERS 200

/* An overlay also shows the files that the host makes later. These names stay hidden, at the top
 * and beside each file that marks a package. */
static const char *const guarded_names[] = {
    ".env",         ".env.local",       ".env.development", ".env.development.local",
    ".env.test",    ".env.test.local",  ".env.production",  ".env.production.local",
    ".env.staging", ".envrc",           ".npmrc",           ".pypirc",
    ".netrc",       ".git-credentials", "credentials.json", "secrets.toml",
};

static const char *const package_marks[] = {
    "package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod", "Gemfile",
};

/* The kernel refuses to copy up a file whose owner or group the job's namespace does not have. */
static bool is_foreign(const struct layer_choice *choice, const struct stat *status)
{
    return status->st_uid != choice->uid || status->st_gid != choice->gid;
}

static bool is_credential_now(struct layer_choice *choice, const struct tree_entry *entry)
{
    AUTO_CLOSE int fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY | O_NONBLOCK, 0);
    ssize_t size = fd < 0 ? -1 : read(fd, choice->head, sizeof(choice->head));
    return size < 0 || secret_file_kind(entry->name, choice->head, (size_t)size);
}

bool layer_can_show(struct layer_choice *choice, const struct tree_entry *entry)
{
    const struct stat *status = &entry->status;
    if (is_foreign(choice, status))
        return false;
    if (!S_ISREG(status->st_mode))
        return true;
    /* A file of such a name is harmless now at best, and may be given a token later. */
    if (secret_file_name_suspect(entry->name))
        return false;
    return status->st_size < SECRET_SMALLEST_KEY_FILE ||
           status->st_size > SECRET_LARGEST_KEY_FILE ||
           credential_file_has_plain_ending(entry->name) ||
           strstr(entry->path, GIT_NAME "/objects/") || !is_credential_now(choice, entry);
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
    guard_names(inputs);
    VECTOR_EACH (path, &inputs->layer.hidden)
        copy_parents(&inputs->manifest, *path);
    VECTOR_EACH (entry, &inputs->manifest)
        if (!entry->is_below)
            copy_parents(&inputs->manifest, entry->path);
}
