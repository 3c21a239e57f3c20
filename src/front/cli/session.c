#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "front/common/launch.h"
#include "supervisor/plan/draft.h"

#define SCHEMA "cordon.session/1"

/* One request to a session that is running. */
struct call {
    const char *json, *no_stdin, *out;
    struct request *request;
    struct strings operands;
    struct state state;
    struct plan additions;
    struct sandbox *sandbox;
    bool runs_command;
};

static void say_and_keep(void *notices, const struct event *event)
{
    notify_send(&say_notifier, *event);
    notices_add(notices, event);
}

static void print_result(const struct sandbox_result *result, const char *id, json_t *notices,
                         bool with_output)
{
    json_t *object =
        json_pack("{ss so sO}", "schema", SCHEMA, "id", json_text(id), "notices", notices);
    result_add_session_json(result, object);
    if (with_output)
        result_add_output_json(result, object);
    print_json(object);
}

/* Nobody could use or stop a session whose id was lost. */
static int end_unannounced(struct sandbox *sandbox, const char *id)
{
    const char *cause = errno == EBADF ? "it is closed" : strerror(errno);
    clearerr(stdout);
    say("cannot write to stdout: %s; ending session %s", cause, id);
    sandbox_destroy(sandbox, NULL);
    return STATUS_FAILED;
}

static int start_and_announce(struct launch *launch, bool json)
{
    json_auto_t *notices = json_array();
    struct notifier notifier = { say_and_keep, notices };
    struct sandbox_options options = launch->options;
    options.notifier = &notifier;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    const char *id = result->status ? NULL : result->id.text;
    if (json)
        print_result(result, id, notices, false);
    else if (id)
        print_line("%s", id);
    return id && (fflush(stdout) != 0 || ferror(stdout)) ? end_unannounced(sandbox, id)
                                                         : result->status;
}

static int start(char **argv)
{
    struct launch launch = launch_new();
    const char *json = NULL, *idle = NULL;
    const struct command_line line = {
        .name = "session start",
        .summary = "Start a sandbox that stays, and print its id. Its limits cover its whole life, "
                   "and --timeout is 1h.",
        .example = "id=$(cordon session start --in . --allow-registry pip)",
        .flags = (const struct flag[]){ { "--idle-timeout", "TIME",
                                          "End it after this long with no request (10m).", &idle },
                                        LAUNCH_FLAGS(launch),
                                        JSON_FLAG(&json),
                                        { 0 } },
        .request = launch.request,
    };
    struct error err;
    int status = 0;
    enum parsed parsed = cli_parse(&line, argv, NULL, &err);
    if (parsed == PARSED_OK && idle &&
        limit_parse(LIMIT_TIMEOUT, idle, &launch.options.idle_ms, &err) < 0)
        parsed = error_context(&err, "--idle-timeout");
    if (parsed != PARSED_HELP) {
        request_for_session(launch.request);
        launch_prepare(&launch, parsed == PARSED_WRONG, &err);
        status = start_and_announce(&launch, json != NULL);
    }
    launch_free(&launch);
    return status;
}

/* `ask` fails if the request is wrong in itself, and then the session hears nothing of it. */
static int call_session(struct call *call, struct command_line line, char **argv,
                        int (*ask)(struct call *call, struct error *err))
{
    json_auto_t *notices = json_array();
    struct notifier notifier = { say_and_keep, notices };
    call->state.fd = -1;
    struct sandbox_options options = sandbox_defaults(NULL, &call->state, &notifier);
    struct sandbox_result unasked = { .status = STATUS_FAILED };
    struct error *err = &unasked.error;
    line.request = call->request = request_new();
    enum parsed parsed = cli_parse(&line, argv, &call->operands, err);
    const char *id = call->operands.count ? call->operands.items[0] : NULL;
    options.at_terminal = isatty(STDERR_FILENO);
    bool ready = parsed == PARSED_OK && state_open(&call->state, err) == 0 &&
                 (!call->runs_command || (options.signal_fd = signals_open(err)) >= 0);
    call->sandbox = ready ? sandbox_attach(&options, id) : NULL;
    bool asked = ready && ask(call, err) == 0;
    const struct sandbox_result *result = asked ? sandbox_result(call->sandbox) : &unasked;
    int status = parsed == PARSED_HELP ? 0 : result->status;
    if (ready && !asked && err->code == ERROR_FAILED)
        err->code = ERROR_USAGE;
    if (parsed != PARSED_HELP && !asked)
        notify_error(&notifier, err);
    if (options.signal_fd >= 0)
        signals_release();
    if (parsed != PARSED_HELP && call->json)
        print_result(result, id, notices, call->runs_command && result->has_outcome);
    sandbox_free(&call->sandbox);
    close_fd(&options.signal_fd);
    plan_free(&call->additions);
    state_close(&call->state);
    strings_free(&call->operands);
    request_free(call->request);
    return status;
}

static int plan_additions(struct call *call, struct error *err)
{
    return request_plan_additions(call->request, call->state.path, &call->additions, err);
}

static int ask_exec(struct call *call, struct error *err)
{
    struct strings words = { call->operands.items + 1, call->operands.count - 1 };
    if (plan_additions(call, err) < 0)
        return -1;
    sandbox_exec(call->sandbox, &(struct sandbox_command){ .words = &words,
                                                           .additions = &call->additions,
                                                           .reads_stdin = !call->no_stdin,
                                                           .capture = call->json != NULL });
    return 0;
}

static int exec(char **argv)
{
    struct call call = { .runs_command = true };
    const struct flag flags[] = {
        { "--no-stdin", NULL, "Give the command an empty stdin.", &call.no_stdin },
        { "--json", NULL, "Print one result object in place of the output.", &call.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "session exec",
        .operands = "ID [--] CMD [ARG...]",
        .summary = "Run a command in a session. Its timeout ends all that it started, and no more. "
                   "At a terminal, it has none unless you give one.",
        .example = "cordon session exec \"$id\" --timeout 2m -- make test",
        .flags = flags,
        .takes = { "--env", "--workdir", "--timeout" },
        .stops_at_operand = 2,
        .least_operands = 2,
        .most_operands = SIZE_MAX,
    };
    return call_session(&call, line, argv, ask_exec);
}

static int ask_enter(struct call *call, struct error *err)
{
    struct strings words = { call->operands.items + 1, call->operands.count - 1 };
    if (plan_additions(call, err) < 0)
        return -1;
    const char *id = call->operands.items[0];
    if (sandbox_enter(call->sandbox, &words, &call->additions)->detached) {
        fputc('\n', stderr);
        say("left session %s running; go back with: cordon session enter %s", id, id);
    }
    return 0;
}

static int enter(char **argv)
{
    struct call call = { .runs_command = true };
    const struct command_line line = {
        .name = "session enter",
        .operands = "ID [--] [CMD [ARG...]]",
        .summary = "Open a shell in a session, or go back to it. Ctrl-\\ and then d leaves it "
                   "running.",
        .example = "cordon session enter \"$id\"",
        .flags = (const struct flag[]){ { 0 } },
        .takes = { "--env", "--workdir" },
        .stops_at_operand = 2,
        .least_operands = 1,
        .most_operands = SIZE_MAX,
    };
    return call_session(&call, line, argv, ask_enter);
}

static int ask_put(struct call *call, struct error *err)
{
    char **operands = call->operands.items;
    const struct request_flag *flag;
    for (size_t i = 0; strcmp((flag = request_flag_at(i))->name, "--in") != 0;)
        i++;
    AUTO_FREE char *word =
        operands[2] ? xformat("%s:%s", operands[1], operands[2]) : xstrdup(operands[1]);
    if (request_add(call->request, flag, word, err) < 0 || plan_additions(call, err) < 0)
        return -1;
    sandbox_put(call->sandbox, &call->additions, NULL);
    return 0;
}

static int put(char **argv)
{
    struct call call = { 0 };
    const struct command_line line = {
        .name = "session put",
        .operands = "ID PATH [NAME]",
        .summary = "Copy a file, or a folder's contents, into /workspace, or to /workspace/NAME.",
        .example = "cordon session put \"$id\" fix.patch patches/1.patch",
        .flags = (const struct flag[]){ JSON_FLAG(&call.json), { 0 } },
        .takes = { "--in", "--exclude", "--include-credential" },
        .least_operands = 2,
        .most_operands = 3,
    };
    return call_session(&call, line, argv, ask_put);
}

static int ask_get(struct call *call, struct error *err)
{
    char **operands = call->operands.items;
    AUTO_FREE char *path = workspace_place(operands[1]);
    if (!path)
        error_set(err, "%s is outside %s; have a command copy it there", operands[1],
                  JOB_WORKSPACE);
    else if (operands[2] && call->out)
        error_set(err, "the destination is given twice; keep DIR or --out");
    if (!path || (operands[2] && call->out) || plan_additions(call, err) < 0)
        return -1;
    const char *given = operands[2] ? operands[2] : call->out ? call->out : ".";
    AUTO_FREE char *destination = place_resolve(given, err);
    if (!destination)
        return -1;
    sandbox_release(call->sandbox,
                    &(struct sandbox_release){ path, destination, &call->additions });
    return 0;
}

static int get(char **argv)
{
    struct call call = { 0 };
    const struct command_line line = {
        .name = "session get",
        .operands = "ID PATH [DIR]",
        .summary = "Release /workspace/PATH to DIR/PATH through the gate; with \".\", all that has "
                   "changed.",
        .example = "cordon session get \"$id\" plot.png results",
        .flags = (const struct flag[]){ { "--out", "DIR", "The same as DIR (.).", &call.out },
                                        JSON_FLAG(&call.json),
                                        { 0 } },
        .takes = { "--keep", "--allow-output" },
        .least_operands = 2,
        .most_operands = 3,
    };
    return call_session(&call, line, argv, ask_get);
}

static int ask_stop(struct call *call, struct error *err)
{
    AUTO_FREE char *destination = call->out ? place_resolve(call->out, err) : NULL;
    if ((call->out && !destination) || plan_additions(call, err) < 0)
        return -1;
    sandbox_destroy(call->sandbox,
                    &(struct sandbox_release){ NULL, destination, &call->additions });
    return 0;
}

static int stop(char **argv)
{
    struct call call = { 0 };
    const struct flag flags[] = {
        { "--out", "DIR", "Release to DIR what the session created or changed.", &call.out },
        { "--json", NULL, "Print one JSON object, with the record.", &call.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "session stop",
        .operands = "ID",
        .summary = "End a session, and prove that it is gone.",
        .example = "cordon session stop \"$id\" --out results",
        .flags = flags,
        .takes = { "--keep", "--require", "--allow-output" },
        .least_operands = 1,
        .most_operands = 1,
    };
    return call_session(&call, line, argv, ask_stop);
}

int command_session(char **argv)
{
    static const struct subcommand subcommands[] = {
        { "start", start, "Start a sandbox that stays, and print its id." },
        { "exec", exec, "Run a command in it." },
        { "enter", enter, "Open a shell in it, or go back to one." },
        { "put", put, "Copy files in." },
        { "get", get, "Release files through the gate." },
        { "stop", stop, "End it, and prove that it is gone." },
        { 0 },
    };
    return cli_dispatch(subcommands,
                        "id=$(cordon session start) && cordon session exec \"$id\" -- uname -a",
                        argv, STATUS_FAILED);
}
