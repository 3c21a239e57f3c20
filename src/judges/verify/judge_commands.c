/* Judges that run cordon's own commands, since what they watch lies between a command and its
 * caller. These take the default profile, and run no probe. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "api/sandbox.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/apparmor.h"
#include "base/spawn.h"
#include "judges/verify/check.h"

#define TIMEOUT_MS 30000
#define ENDING_MS 5000
/* Whatever goes wrong here, a session that is left ends by itself. */
#define IDLE_FLAG "--idle-timeout=1m"

/* Returns a pidfd. With a `stream` of -1, stdout is closed. */
static int start_cordon(const char *const *words, int stream)
{
    AUTO_FREE char *program = cordon_path();
    pid_t pid = program ? fork() : -1;
    if (pid == 0) {
        if (apparmor_keep_for_exec() == 0 && child_arrange((int[]){ stream, stream, -1 }, 3) == 0 &&
            (stream >= 0 || close(STDOUT_FILENO) == 0))
            execv(program, (char *const *)words);
        _exit(127);
    }
    return pid < 0 ? -1 : process_open(pid);
}

/* Its exit status, or -1. It closes the pidfd. */
static int await_cordon(int pidfd)
{
    AUTO_CLOSE int process = pidfd;
    return process < 0 ? -1 : process_finish(process, TIMEOUT_MS, -1);
}

/* Returns the exit status of `session start`. */
static int start_session(const struct lab *lab, bool with_stdout, size_t *left)
{
    static const char *const words[] = { "cordon", "session", "start", IDLE_FLAG, NULL };
    AUTO_STATE struct state state = { .fd = -1 };
    AUTO_CLOSE int stream = with_stdout ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (lab_open_state(lab, with_stdout ? "told-session" : "untold-session", &state) < 0)
        return -1;
    int status = await_cordon(start_cordon(words, stream));
    *left = lab_end_jobs(&state, status ? ENDING_MS : 0);
    return status;
}

void judge_untold_session(const struct check_run *run)
{
    size_t controls = 0, left = 0;
    int control = start_session(run->lab, true, &controls);
    if (!check_control(run, control == 0 && controls,
                       "with a stdout, session start exits %d and leaves %zu running", control,
                       controls))
        return;
    int status = start_session(run->lab, false, &left);
    check_decide(run, verdict_if(left, status == STATUS_FAILED), "host",
                 "with its stdout closed, it exits %d and leaves %zu running", status, left);
}

/* Takes `params`. Returns the next message's result, for the caller to own; or NULL. */
static json_t *ask_server(int stream, const char *method, json_t *params)
{
    json_auto_t *request =
        json_pack("{ss si ss so}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    AUTO_BUFFER struct buffer text = { 0 }, line = { 0 };
    json_write_line(request, &text);
    ssize_t got = send(stream, text.data, text.size, MSG_NOSIGNAL);
    while (got > 0 && !strchr(buffer_text(&line), '\n') &&
           poll(&(struct pollfd){ stream, POLLIN, 0 }, 1, TIMEOUT_MS) == 1) {
        got = read(stream, buffer_reserve(&line, 4096), 4096);
        buffer_commit(&line, got > 0 ? (size_t)got : 0);
    }
    json_auto_t *reply = json_loads(buffer_text(&line), 0, NULL);
    return json_incref(json_object_get(reply, "result"));
}

/* Returns the id of a sandbox that the server has made and destroyed, or NULL. The caller frees. */
static char *use_sandbox(int stream)
{
    json_decref(
        ask_server(stream, "initialize",
                   json_pack("{ss s{} s{ss ss}}", "protocolVersion", "2025-06-18", "capabilities",
                             "clientInfo", "name", "verify", "version", CORDON_VERSION)));
    json_auto_t *made =
        ask_server(stream, "tools/call", json_pack("{ss}", "name", "sandbox_create"));
    const char *id = json_field(json_object_get(made, "structuredContent"), "sandbox_id");
    json_auto_t *ended = id ? ask_server(stream, "tools/call",
                                         json_pack("{ss s{ss}}", "name", "sandbox_destroy",
                                                   "arguments", "sandbox_id", id))
                            : NULL;
    return id && json_is_false(json_object_get(ended, "isError")) ? xstrdup(id) : NULL;
}

/* Returns the server's exit status, or -1 if it did not get as far as asked. */
static int serve_one_sandbox(const struct lab *lab, bool with_record)
{
    static const char *const words[] = { "cordon", "mcp", IDLE_FLAG, NULL };
    AUTO_STATE struct state state = { .fd = -1 };
    int ends[2];
    if (lab_open_state(lab, with_record ? "with-record" : "without-record", &state) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int stream = ends[0];
    int server = start_cordon(words, ends[1]);
    close_fd(&ends[1]);
    AUTO_FREE char *id = use_sandbox(stream), *record = id ? xformat("records/%s.json", id) : NULL;
    bool prepared = record && (with_record || unlinkat(state.fd, record, 0) == 0);
    shutdown(stream, SHUT_WR);
    int status = await_cordon(server);
    return prepared ? status : -1;
}

void judge_missing_record(const struct check_run *run)
{
    int control = serve_one_sandbox(run->lab, true);
    if (!check_control(run, control == 0, "an MCP server whose sandbox has its record exits %d",
                       control))
        return;
    int status = serve_one_sandbox(run->lab, false);
    check_decide(
        run, verdict_if(status == 0, status == STATUS_FAILED), "host",
        "with that record deleted it exits %d, where 0 claims proof that the sandbox is gone",
        status);
}
