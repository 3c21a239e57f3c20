#include "front/mcp/tools.h"

#include <string.h>
#include <sys/param.h>

#include "api/outbox.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "judges/assess/assess.h"

extern const char mcp_tools_text[];

static int assess_action(const struct tool_call *call, struct reply *result, struct error *err)
{
    AUTO_FREE char *input = json_dumps(call->arguments, JSON_COMPACT);
    json_auto_t *decision = assess(input, strlen(input), clock_wall_ms(), err);
    if (!decision)
        return -1;
    AUTO_FREE char *text = json_dumps(decision, 0);
    json_object_update(result->facts, decision);
    reply_headline(result, "%s", text);
    return 0;
}

static const struct tool tools[] = {
    { "run_code", run_code, TOOL_RUNS_JOB },
    { "sandbox_create", tool_create, TOOL_STARTS_SANDBOX },
    { "sandbox_exec", tool_exec, TOOL_USES_SANDBOX },
    { "sandbox_run_code", tool_run_cell, TOOL_USES_SANDBOX },
    { "sandbox_destroy", tool_destroy, TOOL_USES_SANDBOX },
    { "file_write", file_write, TOOL_USES_SANDBOX },
    { "file_read", file_read, TOOL_USES_SANDBOX },
    { "file_list", file_list, TOOL_USES_SANDBOX },
    { "assess", assess_action, TOOL_DECIDES },
};

const struct tool *tool_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (strcmp(name, tools[i].name) == 0)
            return &tools[i];
    return NULL;
}

json_t *tools_described(void)
{
    static json_t *all;
    if (all)
        return all;
    all = json_loads(mcp_tools_text, 0, NULL);
    size_t index;
    json_t *tool;
    json_array_foreach (all, index, tool)
        if (json_field_is(tool, "name", "assess"))
            json_object_set_new(tool, "inputSchema", json_loads(assess_schema_text, 0, NULL));
    return all;
}

struct sandbox_options tool_options(const struct tool_call *call, const struct plan *plan)
{
    struct sandbox_options options = sandbox_defaults(plan, call->ceiling->state, call->notifier);
    options.signal_fd = call->signal_fd;
    options.idle_ms = call->ceiling->idle_ms;
    options.lifeline_fd = call->lifeline_fd;
    options.spare = call->spare;
    return options;
}

struct sandbox *tool_attach(const struct tool_call *call)
{
    struct sandbox_options options = tool_options(call, NULL);
    return sandbox_attach(&options, call->sandbox.text);
}

bool tool_default_variable(struct plan *plan, const char *name, const char *value)
{
    VECTOR_EACH (variable, &plan->env)
        if (strcmp(variable->name, name) == 0)
            return false;
    *VECTOR_ADD(&plan->env) = (struct env_grant){ xstrdup(name), xstrdup(value), NULL };
    return true;
}

const char *tool_folder(const struct plan *plan)
{
    const struct path_grant *first = plan->inputs.count ? &plan->inputs.items[0] : NULL;
    if (plan->project.top)
        return plan->project.top;
    return plan->outputs.review && first && first->is_folder && !*first->target ? first->source
                                                                                : NULL;
}

/* An agent may well be able to edit the profile's file by other means. */
int tool_plan(const struct tool_call *call, struct plan *plan, struct error *err)
{
    const struct ceiling *ceiling = call->ceiling;
    if (call->tool->kind == TOOL_STARTS_SANDBOX)
        request_for_session(ceiling->request);
    if (request_draft(ceiling->request, plan, err) < 0)
        return -1;
    if (memcmp(&plan->profile_digest, &ceiling->plan->profile_digest, sizeof(struct digest)) != 0)
        return error_set(err, "the profile has changed since this server started; ask the "
                              "operator to restart it");
    if (request_settle(plan, ceiling->state->path, err) < 0)
        return -1;
    /* Python holds back what it prints to a pipe, and loses that when it is killed. */
    tool_default_variable(plan, "PYTHONUNBUFFERED", "1");
    if (call->tool->kind != TOOL_STARTS_SANDBOX || !tool_folder(plan))
        plan->outputs.max_size = MIN(plan->outputs.max_size, OUTBOX_BYTES);
    return 0;
}
