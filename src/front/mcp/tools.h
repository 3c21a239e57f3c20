/* The tools, which tools.json describes. Each call runs in a process of its own. */
#pragma once

#include "api/sandbox.h"
#include "front/mcp/reply.h"
#include "supervisor/plan/request.h"

/* What the operator has granted. No argument adds to it. */
struct ceiling {
    struct request *request;
    const struct plan *plan; /* as it was when the server started */
    const struct state *state;
    uint64_t idle_ms, longest_life_ms; /* of a sandbox */
    uint64_t spares;                   /* how many sandboxes to keep prepared */
};

struct tool_call {
    const struct tool *tool;
    const struct ceiling *ceiling;
    const json_t *arguments;         /* they fit the tool's schema */
    int signal_fd;                   /* SIGNAL_KILL_JOB cancels */
    struct job_id sandbox;           /* the one that it names, or is to start */
    int lifeline_fd;                 /* of the latter; else -1 */
    const struct notifier *notifier; /* of its reply */
    struct sandbox **spare;          /* prepared for it; or NULL */
};

struct tool {
    const char *name;
    int (*run)(const struct tool_call *call, struct reply *reply, struct error *err);
    enum {
        TOOL_DECIDES, /* and checks its own arguments */
        TOOL_RUNS_JOB,
        TOOL_STARTS_SANDBOX,
        TOOL_USES_SANDBOX,
    } kind;
};

const struct tool *tool_named(const char *name);
/* For tools/list. It is made once, and stays. */
json_t *tools_described(void);

/* For the sandbox of this call. `plan` may be NULL for one that is running. */
struct sandbox_options tool_options(const struct tool_call *call, const struct plan *plan);
/* A handle on the sandbox that the call names. */
struct sandbox *tool_attach(const struct tool_call *call);
/* A fresh plan from the operator's flags, since an input may have been replaced meanwhile. Free
 * it after a failure too. */
int tool_plan(const struct tool_call *call, struct plan *plan, struct error *err);
/* The folder that a sandbox's changes are for; or NULL. */
const char *tool_folder(const struct plan *plan);
/* Adds the variable to the plan and returns true, unless the operator has already set it. */
bool tool_default_variable(struct plan *plan, const char *name, const char *value);

/* arguments.c */
int arguments_check(const struct tool *tool, const json_t *arguments, struct error *err);
/* Leaves `*timeout_ms` alone if the call names none. */
int arguments_timeout(const json_t *arguments, uint64_t most_ms, uint64_t *timeout_ms,
                      struct error *err);
/* The caller frees it. */
struct buffer arguments_stdin(const json_t *arguments);

/* instructions.c: what a model should know of the plan. The caller frees. */
RETURNS_MEMORY char *instructions_for(const struct plan *plan);

/* run_code.c */
int run_code(const struct tool_call *call, struct reply *reply, struct error *err);
/* Adds the words that run a shell. Its own arguments follow. */
void add_shell(struct strings *command);

/* cell_tool.c */
int tool_run_cell(const struct tool_call *call, struct reply *reply, struct error *err);

/* sandbox_tools.c */
int tool_create(const struct tool_call *call, struct reply *reply, struct error *err);
int tool_exec(const struct tool_call *call, struct reply *reply, struct error *err);
int tool_destroy(const struct tool_call *call, struct reply *reply, struct error *err);
int file_write(const struct tool_call *call, struct reply *reply, struct error *err);
int file_read(const struct tool_call *call, struct reply *reply, struct error *err);
int file_list(const struct tool_call *call, struct reply *reply, struct error *err);
