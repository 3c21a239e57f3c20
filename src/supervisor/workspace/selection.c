#include "supervisor/workspace/selection.h"

#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

static void note_own(struct selection *selection, int fd, const char *path)
{
    struct stat status;
    if (path && fd != -1 && fstatat(fd, path, &status, AT_EMPTY_PATH) == 0)
        *VECTOR_ADD(&selection->own) = status;
}

struct selection selection_for(const struct inputs *inputs)
{
    const struct sandbox_options *options = inputs->options;
    const struct plan *plan = inputs->plan;
    struct selection selection = { plan };
    if (!plan->inputs.count)
        return selection;
    if (plan->project.top && *plan->project.part) {
        project_list_tracked(&plan->project, &selection.tracked);
        strings_sort(&selection.tracked);
    }
    note_own(&selection, AT_FDCWD, options->destination);
    note_own(&selection, AT_FDCWD, plan->project.repository);
    note_own(&selection, options->state->fd, "");
    note_own(&selection, options->record_fd, "");
    note_own(&selection, options->log_fd, "");
    for (size_t i = 0; options->own_paths && i < options->own_paths->count; i++)
        note_own(&selection, AT_FDCWD, options->own_paths->items[i]);
    return selection;
}

static bool is_tracked(const struct strings *tracked, const char *path, bool is_folder)
{
    AUTO_FREE char *inside = xformat("%s/", path);
    size_t next = strings_count_before(tracked, path);
    if (next < tracked->count && strcmp(tracked->items[next], path) == 0)
        return true;
    next = is_folder ? strings_count_before(tracked, inside) : tracked->count;
    return next < tracked->count && starts_with(tracked->items[next], inside);
}

/* Without the tracked files around a project, git would take them for deleted, and commit that. The
 * job could read them in the repository anyway. */
static bool lies_beside_project(const struct selection *selection, const struct tree_entry *entry)
{
    const struct project *project = &selection->plan->project;
    return project->top && !path_within(entry->path, project->part) &&
           !path_within(entry->path, GIT_NAME) &&
           !is_tracked(&selection->tracked, entry->path, S_ISDIR(entry->status.st_mode));
}

/* People keep the worktrees of a bare repository in its folder. */
static bool is_work_tree_in_repository(const struct selection *selection,
                                       const struct tree_entry *entry)
{
    if (!selection->plan->project.repository || !S_ISDIR(entry->status.st_mode) ||
        !path_within(entry->path, GIT_NAME))
        return false;
    AUTO_FREE char *pointer = path_join(entry->name, GIT_NAME);
    return faccessat(entry->parent_fd, pointer, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool selection_leaves_out(const struct selection *selection, unsigned input,
                          const struct tree_entry *entry, const char *path)
{
    VECTOR_EACH (own, &selection->own)
        if (own->st_ino == entry->status.st_ino && own->st_dev == entry->status.st_dev)
            return true;
    VECTOR_EACH (mount, &selection->plan->mounts) {
        const char *covered = path_below(mount->target, plan_workspace(selection->plan));
        if (covered && path_within(path, covered))
            return true;
    }
    return (!input && (lies_beside_project(selection, entry) ||
                       is_work_tree_in_repository(selection, entry))) ||
           any_glob_matches(&selection->plan->exclude, path) ||
           any_glob_matches(&selection->plan->exclude, entry->path);
}

void selection_free(struct selection *selection)
{
    free(selection->own.items);
    strings_free(&selection->tracked);
    *selection = (struct selection){ 0 };
}
