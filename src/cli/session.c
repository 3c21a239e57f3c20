#include "job/session/session.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "cli/launch.h"
#include "formats/json_text.h"
#include "host/places.h"
#include "profile/draft.h"

#define SCHEMA "cordon.session/1"

/* One command on a session that is running. */
struct visit {
    const char *json, *no_stdin, *out;
    struct request *request;
    struct strings operands;
    struct state state;
    struct plan additions;
    struct session session;
    struct console console;
    bool has_console;
};

/* Says the notices, and with --json prints the rest. It takes the answer, which is NULL after an
 * error. */
static int report(json_t *given, const struct error *err, const char *id, bool json)
{
    json_auto_t *answer = given;
    if (!answer)
        answer = json_pack("{si s[o]}", "status", STATUS_FAILED, "notices", json_text(err->text));
    size_t index;
    const json_t *notice;
    json_array_foreach (json_object_get(answer, "notices"), index, notice)
        say("%s", json_string_value(notice));
    json_t *result = json ? json_pack("{ss so}", "schema", SCHEMA, "id", json_text(id)) : NULL;
    if (result && json_object_update(result, answer) == 0)
        print_json(result);
    return (int)json_integer_value(json_object_get(answer, "status"));
}

/* Nobody could use or stop a session whose id was lost. */
static int end_unannounced(const struct state *state, const char *id)
{
    const char *cause = errno == EBADF ? "it is closed" : strerror(errno);
    struct session session = { state, id, -1, false };
    struct error err;
    clearerr(stdout);
    say("cannot write to stdout: %s; ending session %s", cause, id);
    report(session_stop(&session, NULL, &(struct plan){ 0 }, &err), &err, id, false);
    return STATUS_FAILED;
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
                                        { "--json", NULL, "Print one JSON object.", &json },
                                        { 0 } },
        .request = launch.request,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct session_terms terms = { DEFAULT_IDLE_MS, -1 };
    struct error err, failure;
    int status = 0;
    enum parsed parsed = cli_parse(&line, argv, &operands, &err);
    if (parsed == PARSED_OK && idle && limit_parse(LIMIT_TIMEOUT, idle, &terms.idle_ms, &err) < 0)
        parsed = error_context(&err, "--idle-timeout");
    if (parsed != PARSED_HELP) {
        request_for_session(launch.request);
        launch.order.notifier = &say_notifier;
        launch_prepare(&launch, parsed == PARSED_WRONG, &err);
        json_auto_t *answer = session_start(&launch.order, &terms, &failure);
        const char *id = json_field(answer, "id");
        status = report(json_incref(answer), &failure, NULL, json);
        if (id && !json)
            print_line("%s", id);
        if (id && (fflush(stdout) != 0 || ferror(stdout)))
            status = end_unannounced(launch.order.state, id);
    }
    launch_free(&launch);
    return status;
}

static int conduct(struct visit *visit, struct command_line line, char **argv,
                   json_t *(*ask)(struct visit *visit, struct error *err))
{
    struct error err;
    line.request = visit->request = request_new();
    visit->state.fd = -1;
    enum parsed parsed = cli_parse(&line, argv, &visit->operands, &err);
    const char *id = visit->operands.count ? visit->operands.items[0] : NULL;
    visit->session = (struct session){ &visit->state, id, -1, isatty(STDERR_FILENO) };
    bool ready = parsed == PARSED_OK && state_open(&visit->state, &err) == 0;
    int status =
        parsed == PARSED_HELP ? 0 : report(ready ? ask(visit, &err) : NULL, &err, id, visit->json);
    if (visit->has_console)
        console_close(&visit->console);
    close_fd(&visit->session.signal_fd);
    plan_free(&visit->additions);
    state_close(&visit->state);
    strings_free(&visit->operands);
    request_free(visit->request);
    return status;
}

static int plan_additions(struct visit *visit, struct error *err)
{
    return request_plan_additions(visit->request, visit->state.path, &visit->additions, err);
}

static bool is_one_of(const struct request_flag *flag, const char *const names[3])
{
    return !strcmp(flag->name, names[0]) || !strcmp(flag->name, names[1]) ||
           !strcmp(flag->name, names[2]);
}

static void finish_output(struct visit *visit, json_t *answer)
{
    struct console *console = &visit->console;
    sigset_t watched;
    job_signals(&watched);
    sigprocmask(SIG_UNBLOCK, &watched, NULL);
    console_deliver(console, -1);
    for (int i = 0; i < 2; i++) {
        const struct console_stream *stream = &console->streams[i];
        int failure = stream->outlet.failure;
        if (visit->json)
            json_set_bytes(answer, i ? "stderr" : "stdout", buffer_text(&stream->captured),
                           stream->captured.size);
        if (!failure || failure == EPIPE || failure == ECONNRESET)
            continue;
        say("cannot write the command's output: %s", strerror(failure));
        json_object_set_new(answer, "status", json_integer(STATUS_FAILED));
    }
    if (!visit->json && console->streams[!console->merged].mid_line &&
        json_array_size(json_object_get(answer, "notices")))
        write_all(STDERR_FILENO, "\n", 1);
}

static json_t *ask_exec(struct visit *visit, struct error *err)
{
    struct strings command = { visit->operands.items + 1, visit->operands.count - 1 };
    struct console_options options = { visit->no_stdin ? -1 : STDIN_FILENO,
                                       { STDOUT_FILENO, STDERR_FILENO },
                                       .capture = visit->json != NULL,
                                       .log_fd = -1,
                                       .no_pty = true };
    if (plan_additions(visit, err) < 0 || (visit->session.signal_fd = job_open_signals(err)) < 0)
        return NULL;
    console_prepare(&visit->console, &options, UINT64_MAX);
    visit->has_console = true;
    json_t *answer =
        session_exec(&visit->session, &command, &visit->additions, &visit->console, err);
    if (answer)
        finish_output(visit, answer);
    return answer;
}

static bool concerns_command(const struct request_flag *flag)
{
    return is_one_of(flag, (const char *[]){ "--env", "--workdir", "--timeout" });
}

static int exec(char **argv)
{
    struct visit visit = { 0 };
    const struct flag flags[] = {
        { "--no-stdin", NULL, "Give the command an empty stdin.", &visit.no_stdin },
        { "--json", NULL, "Print one result object in place of the output.", &visit.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "session exec",
        .operands = "ID [--] CMD [ARG...]",
        .summary = "Run a command in a session. Its timeout ends all that it started, and no more.",
        .example = "cordon session exec \"$id\" --timeout 2m -- make test",
        .flags = flags,
        .takes = concerns_command,
        .stops_at_operand = 2,
        .least_operands = 2,
        .most_operands = SIZE_MAX,
    };
    return conduct(&visit, line, argv, ask_exec);
}

static json_t *ask_put(struct visit *visit, struct error *err)
{
    char **operands = visit->operands.items;
    const struct request_flag *flag;
    for (size_t i = 0; strcmp((flag = request_flag_at(i))->name, "--in") != 0;)
        i++;
    AUTO_FREE char *word =
        operands[2] ? xformat("%s:%s", operands[1], operands[2]) : xstrdup(operands[1]);
    if (request_add(visit->request, flag, word, err) < 0 || plan_additions(visit, err) < 0)
        return NULL;
    return session_put(&visit->session, &visit->additions, NULL, err);
}

static bool concerns_inputs(const struct request_flag *flag)
{
    return is_one_of(flag, (const char *[]){ "--in", "--exclude", "--include-credential" });
}

static int put(char **argv)
{
    struct visit visit = { 0 };
    const struct command_line line = {
        .name = "session put",
        .operands = "ID PATH [NAME]",
        .summary = "Copy a file, or a folder's contents, into /workspace, or to /workspace/NAME.",
        .example = "cordon session put \"$id\" fix.patch patches/1.patch",
        .flags = (const struct flag[]){ { "--json", NULL, "Print one JSON object.", &visit.json },
                                        { 0 } },
        .takes = concerns_inputs,
        .least_operands = 2,
        .most_operands = 3,
    };
    return conduct(&visit, line, argv, ask_put);
}

static json_t *ask_get(struct visit *visit, struct error *err)
{
    char **operands = visit->operands.items;
    AUTO_FREE char *path = workspace_place(operands[1]);
    if (!path)
        error_set(err, "%s is outside %s; have a command copy it there", operands[1],
                  JOB_WORKSPACE);
    else if (operands[2] && visit->out)
        error_set(err, "the destination is given twice; keep DIR or --out");
    if (!path || (operands[2] && visit->out) || plan_additions(visit, err) < 0)
        return NULL;
    const char *given = operands[2] ? operands[2] : visit->out ? visit->out : ".";
    AUTO_FREE char *destination = place_resolve(given, err);
    return destination ? session_get(&visit->session, path, destination, &visit->additions, err)
                       : NULL;
}

static bool concerns_outputs(const struct request_flag *flag)
{
    return is_one_of(flag, (const char *[]){ "--keep", "--require", "--allow-output" });
}

static bool concerns_findings(const struct request_flag *flag)
{
    return concerns_outputs(flag) && strcmp(flag->name, "--require") != 0;
}

static int get(char **argv)
{
    struct visit visit = { 0 };
    const struct command_line line = {
        .name = "session get",
        .operands = "ID PATH [DIR]",
        .summary = "Release /workspace/PATH to DIR/PATH through the gate; with \".\", all that has "
                   "changed.",
        .example = "cordon session get \"$id\" plot.png results",
        .flags = (const struct flag[]){ { "--out", "DIR", "The same as DIR (.).", &visit.out },
                                        { "--json", NULL, "Print one JSON object.", &visit.json },
                                        { 0 } },
        .takes = concerns_findings,
        .least_operands = 2,
        .most_operands = 3,
    };
    return conduct(&visit, line, argv, ask_get);
}

static json_t *ask_stop(struct visit *visit, struct error *err)
{
    AUTO_FREE char *destination = visit->out ? place_resolve(visit->out, err) : NULL;
    if ((visit->out && !destination) || plan_additions(visit, err) < 0)
        return NULL;
    return session_stop(&visit->session, destination, &visit->additions, err);
}

static int stop(char **argv)
{
    struct visit visit = { 0 };
    const struct flag flags[] = {
        { "--out", "DIR", "Release to DIR what the session created or changed.", &visit.out },
        { "--json", NULL, "Print one JSON object, with the record.", &visit.json },
        { 0 },
    };
    const struct command_line line = {
        .name = "session stop",
        .operands = "ID",
        .summary = "End a session, and prove that it is gone.",
        .example = "cordon session stop \"$id\" --out results",
        .flags = flags,
        .takes = concerns_outputs,
        .least_operands = 1,
        .most_operands = 1,
    };
    return conduct(&visit, line, argv, ask_stop);
}

int command_session(char **argv)
{
    static const struct subcommand subcommands[] = {
        { "start", start, "Start a sandbox that stays, and print its id." },
        { "exec", exec, "Run a command in it." },
        { "put", put, "Copy files in." },
        { "get", get, "Release files through the gate." },
        { "stop", stop, "End it, and prove that it is gone." },
        { 0 },
    };
    return cli_dispatch(subcommands,
                        "id=$(cordon session start) && cordon session exec \"$id\" -- uname -a",
                        argv, STATUS_FAILED);
}
