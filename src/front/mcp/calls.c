#include "front/mcp/calls.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "base/text.h"

static _Noreturn void work(const struct call *call, struct tool_call *order, pid_t server)
{
    int kept[] = { call->result_fd, order->signal_fd, order->lifeline_fd,
                   order->ceiling->state->fd };
    if (prctl(PR_SET_PDEATHSIG, SIGNAL_KILL_JOB) < 0 || getppid() != server ||
        keep_only_fds(kept, ARRAY_LEN(kept)) < 0)
        _exit(1);
    struct reply result = reply_new();
    struct notifier notifier = reply_notifier(&result);
    struct error err;
    order->notifier = &notifier;
    if (call->message.tool->run(order, &result, &err) < 0)
        reply_fail(&result, &err);
    struct buffer text = { 0 };
    json_write_line(reply_finish(&result), &text);
    _exit(write_all(call->result_fd, text.data, text.size) < 0);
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

/* A job whose every turn is held by the client's own sandboxes would wait for ever. */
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

int call_begin(struct call *call, const struct ceiling *ceiling, struct sandboxes *sandboxes,
               int signal_fd, struct error *err)
{
    const struct tool *tool = call->message.tool;
    AUTO_CLOSE int lifeline = -1;
    if (arguments_check(tool, call->message.arguments, err) < 0 ||
        (tool->kind == TOOL_USES_SANDBOX ? find_sandbox(call, sandboxes, err)
                                         : check_room(tool, ceiling, sandboxes, err)) < 0 ||
        (tool->kind == TOOL_STARTS_SANDBOX &&
         (lifeline = sandboxes_add(sandboxes, ceiling->state, &call->sandbox, err)) < 0))
        return -1;
    struct tool_call order = { ceiling, call->message.arguments, signal_fd, call->sandbox,
                               lifeline };
    pid_t server = getpid();
    pid_t worker = (call->result_fd = memfd_create("result", MFD_CLOEXEC)) < 0 ? -1 : fork();
    if (worker == 0)
        work(call, &order, server);
    if (worker > 0 && (call->pidfd = process_open(worker)) >= 0)
        return 0;
    error_errno(err, "start the call");
    if (worker > 0 && kill(worker, SIGKILL) == 0)
        waitpid(worker, NULL, 0);
    if (worker < 0 && tool->kind == TOOL_STARTS_SANDBOX)
        sandboxes_note_unstarted(sandboxes, call->sandbox.text);
    cut_new_sandbox(call, sandboxes);
    return -1;
}

void call_cancel(struct call *call, const struct sandboxes *sandboxes)
{
    if (call->pidfd >= 0)
        process_signal(call->pidfd, SIGNAL_KILL_JOB);
    cut_new_sandbox(call, sandboxes);
    call->cancelled = true;
}

json_t *call_collect(struct call *call, struct sandboxes *sandboxes)
{
    int status = process_wait(call->pidfd, -1);
    json_t *result = status ? NULL : json_read_file(AT_FDCWD, fd_path(call->result_fd).text);
    if (call->message.tool->run == tool_destroy &&
        json_is_false(json_object_get(result, "isError")))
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
    close_fd(&call->pidfd);
    close_fd(&call->result_fd);
}
