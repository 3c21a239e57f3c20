/* The tools that start, use and end a sandbox, which is a session. */

#include <errno.h>

#include "api/outbox.h"
#include "base/fd.h"
#include "base/file_commands.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/job_names.h"
#include "base/path.h"
#include "front/mcp/excerpt.h"
#include "front/mcp/tools.h"
#include "supervisor/plan/draft.h"

#define MOST_OF_LISTING 20000
#define MOST_OF_COMPLAINT 500

/* The place in /workspace that an argument names; the caller frees. */
static char *place_of(const struct tool_call *call, const char *argument, struct error *err)
{
    const char *named = json_field(call->arguments, argument), *given = named ? named : ".";
    const char *below = path_below(given, plan_workspace(call->ceiling->plan));
    AUTO_FREE char *place = workspace_place(below ? below : given);
    if (!place)
        error_set(err,
                  "%.200s is outside the sandbox's %s; give a path from there, or reach it in "
                  "a command of sandbox_exec",
                  given, JOB_WORKSPACE);
    return place ? path_join(*given == '/' ? "" : plan_part(call->ceiling->plan), place) : NULL;
}

int tool_create(const struct tool_call *call, struct reply *reply, struct error *err)
{
    const struct ceiling *ceiling = call->ceiling;
    AUTO_PLAN struct plan plan = { 0 };
    if (tool_plan(call, &plan, err) < 0)
        return -1;
    struct sandbox_options options = tool_options(call, &plan);
    options.id = call->sandbox;
    options.folder = options.destination = tool_folder(&plan);
    json_object_set_new(reply->facts, "job", json_string(call->sandbox.text));
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&options);
    if (!reply_take_status(reply, sandbox_result(sandbox)))
        return 0;
    json_object_set_new(reply->facts, "sandbox_id", json_string(call->sandbox.text));
    reply_headline(reply,
                   "sandbox_id: %s\nIt lasts at most %s, and ends after %s with no call and no "
                   "work in the background.",
                   call->sandbox.text,
                   limit_format(LIMIT_TIMEOUT, plan.limits.of[LIMIT_TIMEOUT]).text,
                   limit_format(LIMIT_TIMEOUT, ceiling->idle_ms).text);
    return 0;
}

int tool_exec(const struct tool_call *call, struct reply *reply, struct error *err)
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
    AUTO_BUFFER struct buffer input = arguments_stdin(call->arguments);
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    sandbox_exec(sandbox, &(struct sandbox_command){ .words = &command,
                                                     .additions = &additions,
                                                     .input = &input,
                                                     .capture = true });
    reply_add_command(reply, sandbox_result(sandbox), *timeout, most);
    return 0;
}

/* One that had ended by itself has no status to go by. */
static bool lacks_changes(const struct sandbox_result *result, const struct plan *plan)
{
    const json_t *record = result->parts[RESULT_RECORD], *output;
    const json_t *outcome = json_object_get(record, "outcome");
    bool was_stopped =
        json_field_is(outcome, "status", "limit") || json_field_is(outcome, "status", "killed");
    size_t index;
    json_array_foreach (json_object_get(record, "outputs"), index, output)
        if (was_stopped && !plan->outputs.review && json_field_is(output, "verdict", "held"))
            return true;
    return result->status == STATUS_HELD ? !plan->outputs.review
                                         : result->status && result->cleanup == VERDICT_PASS;
}

int tool_destroy(const struct tool_call *call, struct reply *reply, struct error *err)
{
    (void)err;
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct sandbox_result *result = sandbox_destroy(sandbox, NULL);
    reply_take_status(reply, result);
    const struct plan *plan = call->ceiling->plan;
    bool waits = tool_folder(plan) && lacks_changes(result, plan);
    if (!result->parts[RESULT_RECORD])
        return 0;
    json_object_set_new(reply->facts, "cleanup", json_string(verdict_name(result->cleanup)));
    reply->failed = waits || result->cleanup != VERDICT_PASS;
    reply_headline(reply, "%s%s",
                   result->cleanup != VERDICT_PASS
                       ? "the sandbox is not proved to be gone"
                       : "the sandbox is destroyed, and proved to be gone",
                   waits ? "; its changes were not applied" : "");
    return 0;
}

/* A piece goes only where the file ends, so that one that is lost or sent twice is noticed. */
static int append_piece(const struct tool_call *call, size_t offset, const struct buffer *bytes,
                        struct reply *reply, struct error *err)
{
    static const char script[] =
        "[ -f \"$0\" ] || { printf 'there is no such file; start it at offset 0' >&2; exit 1; }\n"
        "size=$(($(wc -c < \"$0\"))) && [ $size = $1 ] && exec cat >> \"$0\"\n"
        "printf 'the file has %s bytes; give that as offset, or 0 to start again' $size >&2; exit "
        "1";
    AUTO_FREE char *place = place_of(call, "path", err);
    if (!place)
        return -1;
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, "sh");
    strings_add(&words, "-c");
    strings_add(&words, script);
    strings_take(&words, path_join(plan_workspace(call->ceiling->plan), place));
    strings_take(&words, xformat("%zu", offset));
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct sandbox_result *result = sandbox_exec(
        sandbox, &(struct sandbox_command){ .words = &words, .input = bytes, .capture = true });
    const struct buffer *complaint = &result->output[1];
    if (reply_take_status(reply, result) || !complaint->size)
        return 0;
    bool cut;
    AUTO_FREE char *text = excerpt(complaint->data, complaint->size, MOST_OF_COMPLAINT, &cut);
    return error_set(err, "cannot write at offset %zu: %s", offset, text);
}

/* It is the sandbox's own work, and no input, so a project gets it. */
static int save_file(const struct tool_call *call, const struct buffer *bytes, struct reply *reply,
                     struct error *err)
{
    __attribute__((cleanup(job_files_free))) struct job_files files = { 0 };
    const char *given = json_field(call->arguments, "path");
    const char *workspace = plan_workspace(call->ceiling->plan),
               *below = path_below(given, workspace);
    if (job_files_add(&files, below ? below : given, "", 0, err) < 0)
        return -1;
    job_files_move(&files, below ? "" : plan_part(call->ceiling->plan));
    const char *place = files.items[0].path;
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer frames = { 0 };
    strings_add(&words, RUNNER_PATH);
    strings_add(&words, "file");
    strings_add(&words, "write");
    strings_take(&words, path_join(workspace, place));
    frames_of_file(&frames, bytes->data, bytes->size);
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct sandbox_result *result = sandbox_exec(
        sandbox, &(struct sandbox_command){
                     .words = &words, .puts = place, .input = &frames, .capture = true });
    if (result->outcome.status != OUTCOME_EXITED || result->outcome.exit_code <= 0) {
        reply_take_status(reply, result);
        return 0;
    }
    errno = result->outcome.exit_code;
    return error_errno(err, "write %s", place);
}

int file_write(const struct tool_call *call, struct reply *reply, struct error *err)
{
    const json_t *content = json_object_get(call->arguments, "content");
    const char *text = json_string_value(content);
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (!json_field_is(call->arguments, "encoding", "base64"))
        buffer_add(&bytes, text, json_string_length(content));
    else if (!base64_read_whole(text, json_string_length(content), &bytes))
        return error_set(err,
                         "content is not base64, or lacks its end; for text, leave out encoding");
    size_t offset = (size_t)json_number_value(json_object_get(call->arguments, "offset"));
    if ((offset ? append_piece(call, offset, &bytes, reply, err)
                : save_file(call, &bytes, reply, err)) < 0)
        return -1;
    if (reply->failed)
        return 0;
    size_t size = offset + bytes.size;
    json_object_set_new(reply->facts, "size", json_integer((json_int_t)size));
    if (offset)
        reply_headline(reply, "wrote %zu bytes; the file now has %zu", bytes.size, size);
    else
        reply_headline(reply, "wrote %zu bytes", bytes.size);
    return 0;
}

int file_read(const struct tool_call *call, struct reply *reply, struct error *err)
{
    AUTO_FREE char *path = place_of(call, "path", err);
    AUTO_OUTBOX struct outbox outbox = NO_OUTBOX;
    if (path && !*path)
        return error_set(err, "%s is a folder; use file_list", JOB_WORKSPACE);
    if (!path || outbox_open(call->ceiling->state, &outbox, err) < 0)
        return -1;
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct plan bound = { .outputs.max_size =
                                    MIN(call->ceiling->plan->outputs.max_size, OUTBOX_BYTES) };
    if (reply_take_status(
            reply, sandbox_release(sandbox, &(struct sandbox_release){ path, outbox.path,
                                                                       .additions = &bound })))
        return reply_attach_page(
            reply, outbox.fd, path,
            (size_t)json_number_value(json_object_get(call->arguments, "offset")),
            json_field_is(call->arguments, "encoding", "base64"), err);
    return 0;
}

int file_list(const struct tool_call *call, struct reply *reply, struct error *err)
{
    AUTO_FREE char *path = place_of(call, "path", err);
    if (!path)
        return -1;
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct sandbox_result *result = sandbox_list(sandbox, path);
    const struct buffer *printed = &result->output[result->status != 0];
    bool cut;
    AUTO_FREE char *text = excerpt(buffer_text(printed), printed->size, MOST_OF_LISTING, &cut);
    if (!reply_take_status(reply, result))
        return *text ? error_set(err, "%s", text) : 0;
    json_object_set_new(reply->facts, "text", json_text(text));
    json_object_set_new(reply->facts, "cut", json_boolean(cut));
    if (*text)
        reply_add_text(reply, NULL, text);
    else
        reply_headline(reply, "the folder is empty");
    return 0;
}
