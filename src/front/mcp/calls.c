#include "front/mcp/calls.h"

#include <sys/param.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"

static int keep_own_fds(const struct tool_call *call, int socket)
{
    int kept[] = { socket, call->signal_fd, call->lifeline_fd, call->ceiling->state->fd };
    return keep_only_fds(kept, ARRAY_LEN(kept));
}

static int answer(struct tool_call *call, int socket)
{
    struct reply reply = reply_new();
    struct notifier notifier = reply_notifier(&reply);
    struct error err;
    call->notifier = &notifier;
    if (call->tool->run(call, &reply, &err) < 0)
        reply_fail(&reply, &err);
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *result = reply_finish(&reply);
    json_write_exact_line(result, &text);
    return write_all(socket, text.data, text.size) < 0;
}

static int work(void *context, int socket)
{
    return keep_own_fds(context, socket) < 0 ? 1 : answer(context, socket);
}

/* A spare's kind is its tool's name. Its request is a file of arguments, and any lifeline. */
static int await_call(void *context, const struct spare *spare)
{
    const struct call_base *base = context;
    AUTO_PLAN struct plan plan = { 0 };
    struct sandbox *prepared = NULL;
    struct spare_request request;
    struct error err;
    struct tool_call call = { tool_named(json_string_value(spare->kind)), base->ceiling,
                              .signal_fd = base->signal_fd, spare->id, -1 };
    if (keep_own_fds(&call, spare->worker.socket) < 0)
        return 2;
    struct sandbox_options options = tool_options(&call, &plan);
    options.id = spare->id;
    if (tool_plan(&call, &plan, &err) == 0)
        prepared = sandbox_prepare(&options);
    int status = 0;
    if (spare_await(spare, call.signal_fd, &request)) {
        AUTO_BUFFER struct buffer text = { 0 };
        read_all(request.fds.fds[0], SIZE_MAX / 8, &text);
        json_auto_t *arguments = json_loadb(buffer_text(&text), text.size, JSON_ALLOW_NUL, NULL);
        call.arguments = arguments;
        call.lifeline_fd = request.fds.count > 1 ? request.fds.fds[1] : -1;
        call.spare = &prepared;
        status = arguments ? answer(&call, spare->worker.socket) : 2;
    }
    return sandbox_discard(&prepared, &err) < 0 ? 1 : status;
}

void calls_prepare(struct call_base *base)
{
    base->spares = (struct spares){ base->ceiling->spares, await_call, base };
    for (uint64_t i = 0; i < base->spares.most; i++) {
        json_auto_t *kind = json_string(i % 2 ? "sandbox_create" : "run_code");
        spares_want(&base->spares, kind);
    }
}

static bool give_to_spare(struct call *call, struct spares *spares, struct sandboxes *sandboxes,
                          int lifeline)
{
    const struct tool *tool = call->message.tool;
    if (!spares->most || (tool->kind != TOOL_RUNS_JOB && tool->kind != TOOL_STARTS_SANDBOX))
        return false;
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *kind = json_string(tool->name);
    json_write_exact_line(call->message.arguments, &text);
    AUTO_CLOSE int arguments = memory_file("arguments", text.data, text.size);
    struct spare_request request = { 0, { { arguments, lifeline }, 1 + (lifeline >= 0) } };
    struct spare taken;
    if (arguments < 0 || !spares_take(spares, kind, false, &request, &taken))
        return false;
    call->worker = taken.worker;
    if (lifeline >= 0)
        call->sandbox = sandboxes->items[sandboxes->count - 1].id = taken.id;
    return true;
}

static int find_sandbox(struct call *call, const struct sandboxes *sandboxes, struct error *err)
{
    const char *id = json_field(call->message.arguments, "sandbox_id");
    const struct owned_sandbox *sandbox = sandboxes_find(sandboxes, id);
    if (!sandbox)
        return error_set(
            err, "this server has no sandbox \"%.100s\"; start one with sandbox_create", id);
    call->sandbox = sandbox->id;
    return 0;
}

/* If the client's own sandboxes fill the concurrency limit, a new job would wait for ever. */
static int check_room(const struct tool *tool, const struct ceiling *ceiling,
                      struct sandboxes *sandboxes, struct error *err)
{
    uint64_t most = ceiling->plan->limits.of[LIMIT_CONCURRENCY];
    size_t alive = sandboxes_alive(sandboxes, NULL);
    if (tool->kind == TOOL_DECIDES ||
        alive < (tool->kind == TOOL_STARTS_SANDBOX ? MIN(most, MOST_SANDBOXES) : most))
        return 0;
    return error_set(err, "you have %zu sandbox%s, which is the most; end one with sandbox_destroy",
                     alive, alive == 1 ? "" : "es");
}

/* Nobody would learn the id of a sandbox whose start has no answer. */
static void cut_new_sandbox(const struct call *call, const struct sandboxes *sandboxes)
{
    if (call->message.tool->kind == TOOL_STARTS_SANDBOX)
        sandbox_cut(sandboxes_find(sandboxes, call->sandbox.text));
}

int call_begin(struct call *call, struct call_base *base, struct sandboxes *sandboxes,
               struct error *err)
{
    const struct ceiling *ceiling = base->ceiling;
    const struct tool *tool = call->message.tool;
    AUTO_CLOSE int lifeline = -1;
    if (arguments_check(tool, call->message.arguments, err) < 0 ||
        (tool->kind == TOOL_USES_SANDBOX ? find_sandbox(call, sandboxes, err)
                                         : check_room(tool, ceiling, sandboxes, err)) < 0 ||
        (tool->kind == TOOL_STARTS_SANDBOX &&
         (lifeline = sandboxes_add(sandboxes, ceiling->state, &call->sandbox, err)) < 0))
        return -1;
    struct tool_call order = { tool,          ceiling, call->message.arguments, base->signal_fd,
                               call->sandbox, lifeline };
    if (give_to_spare(call, &base->spares, sandboxes, lifeline) ||
        worker_start(&call->worker, work, &order) == 0)
        return 0;
    error_errno(err, "start the call");
    cut_new_sandbox(call, sandboxes);
    if (tool->kind == TOOL_STARTS_SANDBOX)
        sandboxes_note_unstarted(sandboxes, call->sandbox.text);
    return -1;
}

void call_cancel(struct call *call, const struct sandboxes *sandboxes)
{
    worker_cancel(&call->worker);
    cut_new_sandbox(call, sandboxes);
    call->cancelled = true;
}

json_t *call_collect(struct call *call, struct sandboxes *sandboxes)
{
    AUTO_BUFFER struct buffer text = { 0 };
    read_all(call->worker.socket, SIZE_MAX / 8, &text);
    int status = worker_end(&call->worker);
    json_t *result = status ? NULL : json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (call->message.tool->run == tool_destroy &&
        json_field_is(json_object_get(result, "structuredContent"), "cleanup", "pass"))
        sandboxes_note_end(sandboxes, call->sandbox.text);
    if (result && call->message.tool->kind == TOOL_STARTS_SANDBOX &&
        !json_field(json_object_get(result, "structuredContent"), "job"))
        sandboxes_note_unstarted(sandboxes, call->sandbox.text);
    if (result)
        return result;
    struct error err;
    cut_new_sandbox(call, sandboxes);
    error_set(&err, "the call's own process ended with status %d, so how it went is unknown",
              status);
    return reply_of_error(&err);
}

void call_free(struct call *call)
{
    message_free(&call->message);
    close_fd(&call->worker.pidfd);
    close_fd(&call->worker.socket);
}
