#include "supervisor/plan/plan.h"

#include <string.h>

#include "base/path.h"
#include "supervisor/plan/profile.h"

const char *const sensitivity_names[] = {
    [SENSITIVITY_PUBLIC] = "public",
    [SENSITIVITY_INTERNAL] = "internal",
    [SENSITIVITY_CONFIDENTIAL] = "confidential",
};

const struct waiver *plan_waiver(const struct plan *plan, const char *check)
{
    VECTOR_EACH (waiver, &plan->waivers)
        if (strcmp(waiver->check, check) == 0)
            return waiver;
    return NULL;
}

static const char *const system_folders[] = { "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64" };

void project_note_shown(struct plan *plan)
{
    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
        strings_add(&plan->project.shown, system_folders[i]);
    VECTOR_EACH (mount, &plan->mounts)
        if (strcmp(mount->source, mount->target) == 0)
            strings_add(&plan->project.shown, mount->source);
}

bool plan_shows(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
        if (path_within(path, system_folders[i]))
            return true;
    VECTOR_EACH (mount, &plan->mounts)
        if (path_within(path, mount->source) && strcmp(mount->source, mount->target) == 0)
            return true;
    return plan->project.top && path_within(path, plan->project.top);
}

bool project_is_at(const struct project *project, const char *folder)
{
    const char *below = project->top && folder ? path_below(folder, project->top) : NULL;
    return below && strcmp(below, project->part) == 0;
}

struct project project_copy(const struct project *project)
{
    return (struct project){ .top = xstrdup_or_null(project->top),
                             .part = xstrdup_or_null(project->part),
                             .git_folder = xstrdup_or_null(project->git_folder),
                             .repository = xstrdup_or_null(project->repository),
                             .shown = strings_copy(&project->shown) };
}

void project_free(struct project *project)
{
    char *texts[] = { project->given, project->why,        project->top,
                      project->part,  project->git_folder, project->repository };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    strings_free(&project->shown);
    *project = (struct project){ 0 };
}

void path_grant_free(struct path_grant *grant)
{
    free(grant->given);
    free(grant->source);
    free(grant->target);
    free(grant->why);
    free(grant->cache);
}

static void free_paths(struct path_grant *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        path_grant_free(&paths[i]);
    free(paths);
}

void output_rules_free(struct output_rules *outputs)
{
    strings_free(&outputs->keep);
    strings_free(&outputs->require);
    free(outputs->mirror);
    VECTOR_EACH (allowance, &outputs->allow) {
        free(allowance->match);
        free(allowance->why);
    }
    free(outputs->allow.items);
}

static void free_statements(struct plan *plan)
{
    free(plan->profile_name);
    free(plan->owner);
    free(plan->review_by);
    free(plan->threat.attacker_controls);
    free(plan->threat.trusted_inputs);
    free(plan->threat.worst_case);
    VECTOR_EACH (waiver, &plan->waivers)
        free(waiver->why);
    free(plan->waivers.items);
    VECTOR_EACH (grant, &plan->grants) {
        free(grant->what);
        free(grant->why);
    }
    free(plan->grants.items);
}

void plan_free(struct plan *plan)
{
    free_statements(plan);
    handoff_free(&plan->handoff);
    project_free(&plan->project);
    free_paths(plan->inputs.items, plan->inputs.count);
    free_paths(plan->mounts.items, plan->mounts.count);
    free_paths(plan->caches.items, plan->caches.count);
    free(plan->cache_owner);
    output_rules_free(&plan->outputs);
    network_plan_free(&plan->network);
    home_files_free(plan);
    strings_free(&plan->preload.modules);
    strings_free(&plan->exclude);
    strings_free(&plan->include_credentials);
    VECTOR_EACH (variable, &plan->env) {
        free(variable->name);
        free(variable->value);
        free(variable->why);
    }
    free(plan->env.items);
    free(plan->image);
    free(plan->workdir);
    *plan = (struct plan){ 0 };
}
