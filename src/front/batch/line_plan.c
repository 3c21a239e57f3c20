#include "front/batch/line_plan.h"

#include <string.h>

#include "supervisor/plan/policy.h"

#define WHY_OF_A_LINE "batch line"

static int refuse_replacing(const struct plan *batch, const char *name, struct error *err)
{
    VECTOR_EACH (variable, &batch->env)
        if (strcmp(variable->name, name) == 0)
            return error_refuse(err,
                                "the batch sets %s, and a line cannot replace it; use "
                                "another name, or drop it from the batch",
                                name);
    VECTOR_EACH (secret, &batch->network.secrets)
        if (strcmp(secret->name, name) == 0)
            return error_refuse(err, "%s stands for one of the batch's secrets; use another name",
                                name);
    return 0;
}

static int add_variables(const struct plan *batch, json_t *variables, struct plan *added,
                         struct error *err)
{
    AUTO_POLICIES struct policies policies = { 0 };
    const char *name;
    const json_t *value;
    json_object_foreach (variables, name, value)
        if (draft_variable(added, name, json_string_value(value), WHY_OF_A_LINE, err) < 0 ||
            refuse_replacing(batch, name, err) < 0)
            return -1;
    if (policies_load(&policies, err) < 0)
        return -1;
    VECTOR_EACH (policy, &policies.all)
        if (policy_enforce_variables(policy, added, err) < 0)
            return -1;
    return 0;
}

static void borrow_variables(struct plan *plan, const struct plan *from)
{
    VECTOR_EACH (variable, &from->env)
        *VECTOR_ADD(&plan->env) = *variable;
    VECTOR_EACH (grant, &from->grants)
        *VECTOR_ADD(&plan->grants) = *grant;
}

int line_plan_make(const struct plan *batch, const struct task *task, struct line_plan *line,
                   struct error *err)
{
    if (task->variables && add_variables(batch, task->variables, &line->added, err) < 0)
        return error_context(err, "env");
    line->plan = plan_with_limits(batch, task->limits);
    memset(&line->plan.env, 0, sizeof(line->plan.env));
    memset(&line->plan.grants, 0, sizeof(line->plan.grants));
    borrow_variables(&line->plan, batch);
    borrow_variables(&line->plan, &line->added);
    return 0;
}

void line_plan_free(struct line_plan *line)
{
    free(line->plan.env.items);
    free(line->plan.grants.items);
    plan_free(&line->added);
}
