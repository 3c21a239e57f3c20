/* Projects and caches in a probe's plan. All of them lie in the lab, so that no probe can change
 * the caller's own. This runs in a copy of the process, which frees nothing. */
#include <string.h>

#include "base/path.h"
#include "judges/verify/probe_run.h"
#include "supervisor/plan/caches.h"
#include "supervisor/plan/policy.h"

const char *lab_project(unsigned needs)
{
    return needs & IN_CLONE       ? "project"
           : needs & IN_SUBFOLDER ? "project/part"
           : needs & IN_WORKTREE  ? "linked"
           : needs & IN_DOWNLOAD  ? "download"
                                  : NULL;
}

static int add_cache(struct plan *plan, unsigned needs, const char *state, struct error *err)
{
    plan->cache_size = cache_size_kind.least;
    if (needs & AS_OTHER_PROFILE)
        plan->profile_name = xformat("not-%s", plan->profile_name);
    if (draft_cache(plan, "probe", LAB_CACHE, NULL, err) < 0)
        return -1;
    return caches_settle(plan, &(struct policies){ 0 }, state, err);
}

int subject_plan_project(struct plan *plan, const struct probe_run_order *order, struct error *err)
{
    const struct lab *lab = order->lab;
    AUTO_FREE char *state = lab_path(lab, "state"), *tools = lab_path(lab, "tools/bin"),
                   *folder = lab_path(lab, lab_project(order->needs));
    plan->mounts.count = plan->exclude.count = plan->include_credentials.count = 0;
    plan->cache_size = 0;
    plan->outputs.quarantine = true;
    /* This is where a project's files go unless a profile with one says otherwise. */
    if (!order->verify->plan->project.top && !plan->strict && strcmp(plan->isolation, "vm") != 0)
        plan->scratch = SCRATCH_DISK;
    if (draft_project(plan, folder, NULL, err) < 0 || paths_settle(plan, state, err) < 0)
        return -1;
    if (order->needs & WITH_TOOLCHAIN) {
        AUTO_FREE char *path = xstrdup(getenv("PATH") ? getenv("PATH") : "");
        setenv("PATH", tools, 1);
        project_add_toolchains(plan, &(struct policies){ 0 }, state);
        setenv("PATH", path, 1);
    }
    return order->needs & WITH_CACHE ? add_cache(plan, order->needs, state, err) : 0;
}

void subject_replace_caches(struct plan *plan, const struct probe_run_order *order)
{
    size_t kept = 0;
    VECTOR_EACH (mount, &plan->mounts) {
        if (mount->cache)
            mount->source = xformat("%s/state/" CACHES_FOLDER "/own-%s/" CACHE_FILES,
                                    order->lab->folder, mount->cache);
        if (!mount->cache || !(order->needs & WITHOUT_CACHES))
            plan->mounts.items[kept++] = *mount;
    }
    plan->mounts.count = kept;
}
