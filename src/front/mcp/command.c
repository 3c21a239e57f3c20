#include "base/fd.h"
#include "front/common/cli.h"
#include "front/common/spares.h"
#include "front/mcp/server.h"
#include "supervisor/plan/publish.h"
#include "supervisor/plan/suffix.h"

/* A profile that no job could run under is refused before any client comes. */
static int serve(struct request *request, const char *idle, const char *prepare, struct error *err)
{
    AUTO_STATE struct state state = { .fd = -1 };
    AUTO_PLAN struct plan plan = { 0 }, session_plan = { 0 };
    struct ceiling ceiling = { request, &plan, &state, DEFAULT_IDLE_MS };
    if (idle && limit_parse(LIMIT_TIMEOUT, idle, &ceiling.idle_ms, err) < 0)
        return error_context(err, "--idle-timeout");
    if (spares_read_flag(prepare, &ceiling.spares, err) < 0 || state_open(&state, err) < 0 ||
        request_plan(request, state.path, &plan, err) < 0 ||
        publish_refuse(&plan, "mcp", err) < 0 || request_draft(request, &session_plan, err) < 0)
        return -1;
    session_plan.for_session = true;
    if (request_settle(&session_plan, state.path, err) < 0)
        return -1;
    ceiling.longest_life_ms = session_plan.limits.of[LIMIT_TIMEOUT];
    suffix_warn(&plan.network, &say_notifier);
    if (isatty(STDIN_FILENO))
        say("waiting for an MCP client's messages on stdin; end with Ctrl-D");
    return mcp_serve(&ceiling, STDIN_FILENO, STDOUT_FILENO, err);
}

int command_mcp(char **argv)
{
    const char *idle = NULL, *prepare = NULL;
    const struct command_line line = {
        .name = "mcp",
        .summary = "Serve the Model Context Protocol on stdio. No tool call can pass these grants.",
        .example = "cordon mcp --allow-registry pip --memory 1G",
        .flags =
            (const struct flag[]){ { "--idle-timeout", "TIME",
                                     "End a sandbox after this long with no call (10m).", &idle },
                                   PREPARE_FLAG(&prepare),
                                   { 0 } },
        .request = request_new(),
    };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, NULL, &err);
    bool failed = parsed == PARSED_WRONG ||
                  (parsed == PARSED_OK && serve(line.request, idle, prepare, &err) < 0);
    request_free(line.request);
    return failed ? fail(&err, STATUS_FAILED) : 0;
}
