/* The tools that start, use and end a sandbox, which is a session. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/path.h"
#include "formats/base64.h"
#include "formats/json_text.h"
#include "job/session/session.h"
#include "job/steward/protocol.h"
#include "mcp/excerpt.h"
#include "mcp/tools.h"
#include "mcp/tray.h"
#include "profile/draft.h"

#define AUTO_CONSOLE __attribute__((cleanup(console_close)))
#define MOST_OF_LISTING 20000

static struct session session_of(const struct tool_call *call)
{
    return (struct session){ call->ceiling->state, call->sandbox.text, call->signal_fd };
}

/* Passes on the answer's notices, and gives its status; or -1 if there is no answer. */
static int hear(struct result *result, const json_t *answer)
{
    struct notifier notifier = result_notifier(result);
    size_t index;
    const json_t *notice;
    json_array_foreach (json_object_get(answer, "notices"), index, notice)
        notify(&notifier, "%s", json_string_value(notice));
    int status = answer ? (int)json_integer_value(json_object_get(answer, "status")) : -1;
    result->failed = status != 0;
    return status;
}

/* The place in /workspace that an argument names; the caller frees. */
static char *place_of(const struct tool_call *call, const char *argument, struct error *err)
{
    const char *given = json_field(call->arguments, argument);
    char *place = workspace_place(given ? given : ".");
    if (!place)
        error_set(err,
                  "%.200s is outside the sandbox's %s; give a path from there, or reach it in "
                  "a command of sandbox_exec",
                  given, JOB_WORKSPACE);
    return place;
}

int sandbox_create(const struct tool_call *call, struct result *result, struct error *err)
{
    const struct ceiling *ceiling = call->ceiling;
    AUTO_PLAN struct plan plan = { 0 };
    struct notifier notifier = result_notifier(result);
    request_for_session(ceiling->request);
    if (tool_plan(call, &plan, err) < 0)
        return -1;
    struct job_order order = { .plan = &plan,
                               .id = call->sandbox,
                               .record_fd = -1,
                               .console.log_fd = -1,
                               .signal_fd = -1,
                               .state = ceiling->state,
                               .notifier = &notifier };
    json_object_set_new(result->facts, "job", json_string(call->sandbox.text));
    json_auto_t *answer =
        session_start(&order, &(struct session_terms){ ceiling->idle_ms, call->lifeline_fd }, err);
    if (hear(result, answer) != 0)
        return answer ? 0 : -1;
    json_object_set_new(result->facts, "sandbox_id", json_string(call->sandbox.text));
    result_headline(result, "sandbox_id: %s\nIt lasts at most %s, and ends after %s with no call.",
                    call->sandbox.text,
                    limit_format(LIMIT_TIMEOUT, plan.limits.of[LIMIT_TIMEOUT]).text,
                    limit_format(LIMIT_TIMEOUT, ceiling->idle_ms).text);
    return 0;
}

static json_t *execute(const struct tool_call *call, const struct strings *command,
                       const struct plan *additions, struct console *console, struct error *err)
{
    struct session session = session_of(call);
    struct console_options options;
    int prepared = arguments_console(call->arguments, &options, err);
    AUTO_CLOSE int input_fd = options.input_fd;
    console_prepare(console, &options, UINT64_MAX);
    return prepared < 0 ? NULL : session_exec(&session, command, additions, console, err);
}

int sandbox_exec(const struct tool_call *call, struct result *result, struct error *err)
{
    AUTO_PLAN struct plan additions = { 0 };
    if (json_field(call->arguments, "workdir") &&
        !(additions.workdir = place_of(call, "workdir", err)))
        return -1;
    uint64_t most = call->ceiling->longest_life_ms, *timeout = &additions.limits.of[LIMIT_TIMEOUT];
    *timeout = call->ceiling->plan->limits.of[LIMIT_TIMEOUT];
    if (arguments_timeout(call->arguments, most, timeout, err) < 0)
        return -1;
    AUTO_STRINGS struct strings command = { 0 };
    add_shell(&command);
    strings_add(&command, "-c");
    strings_add(&command, json_field(call->arguments, "command"));
    AUTO_CONSOLE struct console console;
    json_auto_t *answer = execute(call, &command, &additions, &console, err);
    int status = hear(result, answer);
    if (json_object_get(answer, "outcome"))
        result_add_command(result, status, answer, &console);
    if (!json_object_get(answer, "ended"))
        result_advise_timeout(result, *timeout, most);
    return answer ? 0 : -1;
}

int sandbox_destroy(const struct tool_call *call, struct result *result, struct error *err)
{
    struct session session = session_of(call);
    json_auto_t *answer = session_stop(&session, NULL, &(struct plan){ 0 }, err);
    if (hear(result, answer) < 0)
        return -1;
    const json_t *cleanup = json_object_get(json_object_get(answer, "record"), "cleanup");
    const char *verdict = json_field(cleanup, "verdict");
    json_object_set_new(result->facts, "cleanup", json_string(verdict ? verdict : "unknown"));
    result->failed = !json_field_is(cleanup, "verdict", "pass");
    result_headline(result, result->failed ? "the sandbox is not proved to be gone"
                                           : "the sandbox is destroyed, and proved to be gone");
    return 0;
}

int file_write(const struct tool_call *call, struct result *result, struct error *err)
{
    const json_t *content = json_object_get(call->arguments, "content");
    const char *text = json_string_value(content);
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (!json_field_is(call->arguments, "encoding", "base64"))
        buffer_add(&bytes, text, json_string_length(content));
    else if (!base64_read_whole(text, json_string_length(content), &bytes))
        return error_set(err,
                         "content is not base64, or lacks its end; for text, leave out encoding");
    __attribute__((cleanup(job_files_free))) struct job_files files = { 0 };
    if (job_files_add(&files, json_field(call->arguments, "path"), buffer_text(&bytes), bytes.size,
                      err) < 0)
        return -1;
    struct session session = session_of(call);
    json_auto_t *answer = session_put(&session, &(struct plan){ 0 }, &files, err);
    if (hear(result, answer) != 0)
        return answer ? 0 : -1;
    json_object_set_new(result->facts, "size", json_integer((json_int_t)bytes.size));
    result_headline(result, "wrote %zu bytes", bytes.size);
    return 0;
}

int file_read(const struct tool_call *call, struct result *result, struct error *err)
{
    AUTO_FREE char *path = place_of(call, "path", err);
    AUTO_TRAY struct tray tray = NO_TRAY;
    if (path && !*path)
        return error_set(err, "%s is a folder; use file_list", JOB_WORKSPACE);
    if (!path || tray_open(call->ceiling->state, &tray, err) < 0)
        return -1;
    struct session session = session_of(call);
    json_auto_t *answer = session_get(&session, path, tray.path, &(struct plan){ 0 }, err);
    if (hear(result, answer) == 0)
        return result_enclose_page(
            result, tray.fd, path,
            (size_t)json_number_value(json_object_get(call->arguments, "offset")),
            json_field_is(call->arguments, "encoding", "base64"), err);
    return answer ? 0 : -1;
}

int file_list(const struct tool_call *call, struct result *result, struct error *err)
{
    AUTO_FREE char *path = place_of(call, "path", err);
    if (!path)
        return -1;
    AUTO_STRINGS struct strings command = { 0 };
    strings_add(&command, STEWARD_PATH);
    strings_add(&command, "list");
    strings_take(&command, path_join(JOB_WORKSPACE, path));
    AUTO_CONSOLE struct console console;
    json_auto_t *answer = execute(call, &command, &(struct plan){ 0 }, &console, err);
    int status = hear(result, answer);
    const struct buffer *printed = &console.streams[status != 0].captured;
    bool cut;
    AUTO_FREE char *text = excerpt(buffer_text(printed), printed->size, MOST_OF_LISTING, &cut);
    if (status != 0)
        return !answer ? -1 : *text ? error_set(err, "%s", text) : 0;
    json_object_set_new(result->facts, "text", json_text(text));
    json_object_set_new(result->facts, "cut", json_boolean(cut));
    if (*text)
        result_add_text(result, NULL, text);
    else
        result_headline(result, "the folder is empty");
    return 0;
}
