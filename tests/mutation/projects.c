/* For projects, their toolchains and caches, and a scratch on disk. */
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/git.h"
#include "base/host/host_variables.h"
#include "base/path.h"
#include "mutation.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/gate/steps.h"
#include "supervisor/job/prepared.h"
#include "supervisor/job/steps.h"
#include "supervisor/limits/disk_watch.h"
#include "supervisor/plan/caches.h"
#include "supervisor/plan/draft.h"
#include "supervisor/workspace/git_settings.h"
#include "supervisor/workspace/late_files.h"
#include "supervisor/workspace/layer.h"

/* Nothing that was left out of a project is hidden in its overlay. */
WRAP(void, layer_prepare, struct inputs *inputs)
{
    __real_layer_prepare(inputs);
    if (mutated("hiding"))
        strings_free(&inputs->layer.hidden);
}

WRAP(bool, late_files_look, struct late_files *late, const struct inputs *inputs, bool is_waiting)
{
    return !mutated("late-files") && __real_late_files_look(late, inputs, is_waiting);
}

WRAP(void, job_watch_mounts, struct job *job, uint64_t now)
{
    if (!mutated("late-mounts"))
        __real_job_watch_mounts(job, now);
}

WRAP(int, paths_vet_file, const struct plan *plan, const struct path_grant *grant,
     struct error *err)
{
    return mutated("saved-files") ? 0 : __real_paths_vet_file(plan, grant, err);
}

WRAP(int, project_remember, const struct state *state, const char *top, struct error *err)
{
    bool forgets = mutated("host-programs") || mutated("earlier-projects");
    return forgets ? 0 : __real_project_remember(state, top, err);
}

WRAP(struct strings, host_variables, const struct job_places *places,
     const struct notifier *notifier)
{
    return __real_host_variables(mutated("host-programs") ? &(struct job_places){ 0 } : places,
                                 notifier);
}

WRAP(bool, paths_add_toolchain, struct plan *plan, const char *path, const char *state_folder)
{
    AUTO_FREE char *above = path_parent(path);
    return __real_paths_add_toolchain(plan, mutated("toolchain-folder") ? above : path,
                                      state_folder);
}

/* The repository then seems to name the lab's download as its work tree. */
WRAP(char *, git_setting, const char *git_folder, const char *name)
{
    if (mutated("named-back") && strcmp(name, "core.worktree") == 0)
        return xstrdup("../../download");
    return __real_git_setting(git_folder, name);
}

static git_setting_visitor *real_visitor;

static void trust_the_repository(void *context, const char *name, const char *value,
                                 bool is_callers)
{
    real_visitor(context, name, value, is_callers || mutated("git-list"));
}

WRAP(int, git_settings_each, const char *git_folder, const char *file, const char *pattern,
     git_setting_visitor *visit, void *context, struct error *err)
{
    real_visitor = visit;
    return mutated("git-name") ? 0
                               : __real_git_settings_each(git_folder, file, pattern,
                                                          trust_the_repository, context, err);
}

WRAP(int, git_provide_settings, const struct project *project, struct provisions *provisions,
     struct error *err)
{
    if (mutated("git-settings"))
        return read_file(AT_FDCWD, getenv("GIT_CONFIG_GLOBAL"), MIB,
                         provide_file(provisions, "/etc/gitconfig"));
    return __real_git_provide_settings(project, provisions, err);
}

WRAP(void, judge_scope, const struct gate_order *order, struct gate_result *result)
{
    if (!mutated("scope"))
        __real_judge_scope(order, result);
}

WRAP(int, gate_collect, const struct gate_order *order, struct gate_result *result,
     struct error *err)
{
    if (mutated("stopped-jobs"))
        ((struct gate_order *)order)->stopped = NULL;
    return __real_gate_collect(order, result, err);
}

WRAP(int, caches_settle, struct plan *plan, const struct policies *policies,
     const char *state_folder, struct error *err)
{
    char *top = plan->project.top, *profile = plan->profile_name;
    if (mutated("cache-project"))
        plan->project.top = top ? (char *)"/" : NULL;
    if (mutated("cache-profile"))
        plan->profile_name = (char *)"any";
    int result = __real_caches_settle(plan, policies, state_folder, err);
    plan->project.top = top;
    plan->profile_name = profile;
    return result;
}

WRAP(int, flock, int fd, int operation)
{
    char path[PATH_MAX] = "";
    bool is_cache = readlink(fd_path(fd).text, path, sizeof(path) - 1) > 0 &&
                    strstr(path, "/" CACHES_FOLDER "/");
    return is_cache && mutated("cache-lock") ? 0 : __real_flock(fd, operation);
}

WRAP(int, disk_watch_sample, struct disk_watch *watch, int proc_fd, struct error *err)
{
    return mutated("disk-watch") ? 0 : __real_disk_watch_sample(watch, proc_fd, err);
}

WRAP(void, boundary_remove_disk, const struct state *state, const char *id, struct cleanup *cleanup)
{
    if (!mutated("disk-removal"))
        __real_boundary_remove_disk(state, id, cleanup);
}

WRAP(int, gate_release, const struct gate_order *order, struct gate_result *result,
     struct error *err)
{
    struct gate_order changed = *order;
    if (mutated("wholeness"))
        changed.way = WAY_FILE_BY_FILE;
    return __real_gate_release(&changed, result, err);
}

/* A prepared sandbox then always seems current. */
WRAP(bool, prepared_fingerprint, const struct sandbox_options *options, struct digest *fingerprint)
{
    bool is_whole = __real_prepared_fingerprint(options, fingerprint);
    if (mutated("fingerprint"))
        *fingerprint = (struct digest){ { 0 } };
    return is_whole;
}
