#include "supervisor/plan/plan.h"

#include <string.h>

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

void path_grant_free(struct path_grant *grant)
{
    free(grant->given);
    free(grant->source);
    free(grant->target);
    free(grant->why);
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
    free_paths(plan->inputs.items, plan->inputs.count);
    free_paths(plan->mounts.items, plan->mounts.count);
    output_rules_free(&plan->outputs);
    network_plan_free(&plan->network);
    home_files_free(plan);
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
