/* Makes one manifest of all that the inputs and mounts bring into the workspace. */
#include <string.h>

#include "base/path.h"
#include "supervisor/workspace/inputs.h"

static void add_mount_point(struct manifest *manifest, const char *path, bool is_folder)
{
    manifest_add_parents(manifest, path);
    *VECTOR_ADD(manifest) = (struct manifest_entry){
        .path = xstrdup(path),
        .mode = is_folder ? S_IFDIR : S_IFREG,
        .is_mount_point = true,
    };
}

static void add_mount_points(const struct plan *plan, struct manifest *manifest)
{
    const struct project *project = &plan->project;
    const char *below = project->repository ? path_below(project->top, project->repository) : NULL;
    AUTO_FREE char *in_git = below ? path_join(GIT_NAME, below) : NULL;
    if (in_git)
        add_mount_point(manifest, in_git, true);
    if (project->repository && (below = path_below(project->repository, project->top)))
        add_mount_point(manifest, below, true);
    VECTOR_EACH (mount, &plan->mounts) {
        const char *path = path_below(mount->target, plan_workspace(plan));
        if (path)
            add_mount_point(manifest, path, mount->is_folder);
    }
}

static void name_bringers(const struct inputs *inputs, const char *path, struct strings *names)
{
    const struct plan *plan = inputs->plan;
    AUTO_FREE bool *brings = xcalloc(plan->inputs.count + 1, sizeof(*brings));
    VECTOR_EACH (entry, &inputs->manifest)
        if (entry->host_mode && path_within(entry->path, path))
            brings[entry->input] = true;
    for (size_t i = 0; i < plan->inputs.count; i++)
        if (brings[i])
            strings_take(names, xformat("the input %s", plan->inputs.items[i].given));
    VECTOR_EACH (mount, &plan->mounts) {
        const char *covered = path_below(mount->target, plan_workspace(plan));
        if (covered && path_within(covered, path))
            strings_take(names, xformat("the mount %s", mount->given));
    }
}

static int refuse_clash(const struct inputs *inputs, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    for (size_t i = 0; inputs->files && i < inputs->files->count; i++)
        if (path_within(inputs->files->items[i].path, path))
            strings_take(&names, xformat("\"%s\" in files", inputs->files->items[i].path));
    bool in_files = names.count > 0;
    name_bringers(inputs, path, &names);
    if (names.count > 1 && in_files && strcmp(names.items[0], names.items[1]) == 0)
        return error_set(err, "the job's files already have %s; use another name in files", path);
    while (names.count < 2)
        strings_add(&names, "a grant");
    error_set(err, "%s and %s both bring %s%s", names.items[0], names.items[1], path,
              in_files ? "; use another name in files" : "");
    return error_classify(err, ERROR_REFUSED, in_files ? REMEDY_NONE : REMEDY_PLACE_INPUT, NULL);
}

int inputs_merge(struct inputs *inputs, struct error *err)
{
    struct manifest *manifest = &inputs->manifest;
    size_t kept = 0;
    add_mount_points(inputs->plan, manifest);
    manifest_sort(manifest);
    for (size_t i = 1; i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->items[i], *last = entry - 1;
        if (strcmp(last->path, entry->path) == 0 && (!S_ISDIR(last->mode) || !S_ISDIR(entry->mode)))
            return refuse_clash(inputs, entry->path, err);
    }
    VECTOR_EACH (entry, manifest) {
        if (kept && strcmp(manifest->items[kept - 1].path, entry->path) == 0)
            free(entry->path);
        else
            manifest->items[kept++] = *entry;
    }
    manifest->count = kept;
    return 0;
}
