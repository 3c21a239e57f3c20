/* git needs more than a project's folder: the rest of its work tree, and a repository that other
 * work trees share. The job may change those in its sandbox, but the changes are held. */
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/steps.h"

/* What all the work trees of a repository have in common. The rest belongs to the main one. */
static const char *const shared_names[] = {
    "objects", "refs", "logs/refs", "packed-refs", "reftable", "shallow",
    "config",  "info", "hooks",     "lfs",         "rr-cache", "description",
};

/* The name of this linked worktree's own folder in the repository; or NULL. */
static const char *own_folder(const struct project *project)
{
    const char *below =
        project->repository ? path_below(project->git_folder, project->repository) : NULL;
    return below && *below ? below : NULL;
}

/* Whether the path is of a linked worktree that the host has inside the project's folder. */
static bool is_of_inner_work_tree(const struct project *project, const char *in_git)
{
    const char *below = path_below(in_git, "worktrees");
    AUTO_BUFFER struct buffer place = { 0 };
    if (!below || !*below)
        return false;
    AUTO_FREE char *pointer = xformat(
        "%s/worktrees/%.*s/gitdir", project->repository ? project->repository : project->git_folder,
        (int)strcspn(below, "/"), below);
    AUTO_FREE char *granted = path_join(project->top, project->part);
    AUTO_FREE char *normal = read_file(AT_FDCWD, pointer, PATH_MAX, &place) < 0
                                 ? NULL
                                 : path_normal(buffer_text(&place));
    return normal && path_within(normal, granted);
}

bool scope_keeps(const struct gate_order *order, const char *path)
{
    const struct project *project = order->project;
    const char *in_git = project && project->git_folder ? path_below(path, GIT_NAME) : NULL;
    const char *own = in_git ? own_folder(project) : NULL;
    /* A repository apart is only named by this path, and is never found there. */
    if (in_git && !*in_git && project->repository)
        return true;
    return in_git && path_within(in_git, "worktrees") && !(own && path_within(in_git, own)) &&
           !is_of_inner_work_tree(project, in_git);
}

static bool is_of_known_work_tree(const struct project *project, const char *in_git)
{
    const char *below = path_below(in_git, "worktrees");
    AUTO_FREE char *folder = xformat(
        "%s/worktrees/%.*s", project->repository ? project->repository : project->git_folder,
        (int)strcspn(below, "/"), below);
    return access(folder, F_OK) == 0;
}

static bool is_another_work_trees(const struct project *project, const struct output *output,
                                  const char *in_git)
{
    const char *own = own_folder(project);
    if ((own && path_within(in_git, own)) || is_of_inner_work_tree(project, in_git))
        return false;
    if (path_within(in_git, "worktrees"))
        return !S_ISDIR(output->mode) && is_of_known_work_tree(project, in_git);
    for (size_t i = 0; own && i < ARRAY_LEN(shared_names); i++)
        if (path_within(in_git, shared_names[i]))
            return false;
    return own && !(S_ISDIR(output->mode) && strcmp(in_git, "logs") == 0);
}

static void judge(const struct gate_order *order, struct output *output)
{
    const struct project *project = order->project;
    const char *in_git = project->git_folder ? path_below(output->path, GIT_NAME) : NULL;
    if (!in_git && !path_within(output->path, project->part))
        output_find(output, order->rules, FINDING_OVERWRITE,
                    "it lies outside the project's folder, %s", project->part);
    else if (in_git && project->repository && output->target)
        output_find(output, order->rules, FINDING_PATH,
                    "a link in a repository that lies outside the project");
    else if (in_git && is_another_work_trees(project, output, in_git))
        output_find(output, order->rules, FINDING_OVERWRITE,
                    "it belongs to another work tree of the repository");
}

void judge_scope(const struct gate_order *order, struct gate_result *result)
{
    if (!order->in_place || !order->project)
        return;
    VECTOR_EACH (output, &result->outputs)
        judge(order, output);
    VECTOR_EACH (removal, &result->removals)
        judge(order, removal);
}

const char *target_in_project(const struct gate_order *order, const char *target)
{
    const char *below =
        order->project && order->in_place ? path_below(target, order->project->top) : NULL;
    AUTO_FREE char *normal = below ? path_normal(target) : NULL;
    return normal && strcmp(normal, target) == 0 ? below : NULL;
}
