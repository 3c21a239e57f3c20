/* The tool sandbox_run_code: one cell of a sandbox's interpreter. Each language has one context. */
#include <string.h>
#include <sys/param.h>

#include "api/interpreter.h"
#include "base/formats/json_text.h"
#include "front/mcp/cell_reply.h"
#include "front/mcp/tools.h"

#define PIECE 65536

/* Moves what the cell printed into `printed`, and the rest into the reply. It reads in pieces, so
 * that only a few events are in memory at once. */
static bool take_events(const struct buffer *frames, struct buffer printed[2],
                        struct cell_reply *cell)
{
    struct interpreter_reader reader = { 0 };
    bool makes_sense = true;
    for (size_t at = 0; makes_sense && at < frames->size; at += PIECE) {
        json_auto_t *events = json_array();
        json_t *event;
        size_t index;
        makes_sense =
            interpreter_read(&reader, frames->data + at, MIN(PIECE, frames->size - at), events);
        json_array_foreach (events, index, event) {
            const json_t *text = json_object_get(event, "text");
            bool is_stderr = json_field_is(event, "type", "stderr");
            if (is_stderr || json_field_is(event, "type", "stdout"))
                buffer_add(&printed[is_stderr], json_string_value(text), json_string_length(text));
            else
                cell_reply_add(cell, event);
        }
    }
    interpreter_reader_free(&reader);
    return makes_sense && reader.has_ended;
}

static void add_answer(struct reply *reply, const struct sandbox_result *result,
                       uint64_t timeout_ms, uint64_t most_ms)
{
    struct notifier notifier = reply_notifier(reply);
    struct cell_reply cell = cell_reply_new();
    struct sandbox_result shown = *result;
    shown.output[0] = shown.output[1] = (struct buffer){ 0 };
    bool has_ended = take_events(&result->output[0], shown.output, &cell);
    buffer_add(&shown.output[1], buffer_text(&result->output[1]), result->output[1].size);
    reply_add_command(reply, &shown, timeout_ms, most_ms);
    buffer_free(&shown.output[0]);
    buffer_free(&shown.output[1]);
    bool has_failed = cell_reply_finish(&cell, reply);
    if (!result->has_outcome || result->session_ended)
        return;
    if (result->status)
        reply_headline(reply, "the cell was stopped; its variables last, unless the next call "
                              "says that the context was restarted");
    else if (has_failed || !has_ended)
        reply_headline(reply, "the cell failed");
    else
        reply_headline(reply, "the cell ran%s",
                       json_array_size(reply->blocks) ? "" : "; nothing was printed");
    if (!result->status && !has_ended)
        notify(&notifier, "the rest of the interpreter's answer could not be read");
    reply->failed |= has_failed || !has_ended;
}

int tool_run_cell(const struct tool_call *call, struct reply *reply, struct error *err)
{
    const struct ceiling *ceiling = call->ceiling;
    AUTO_PLAN struct plan additions = { 0 };
    uint64_t *timeout = &additions.limits.of[LIMIT_TIMEOUT];
    *timeout = ceiling->plan->limits.of[LIMIT_TIMEOUT];
    if (arguments_timeout(call->arguments, ceiling->longest_life_ms, timeout, err) < 0)
        return -1;
    const char *code = json_field(call->arguments, "code");
    const char *language =
        interpreter_language(json_field_or(call->arguments, "language", "python"));
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_BUFFER struct buffer input = { 0 };
    interpreter_words(language, language, ceiling->plan->workdir, &words);
    interpreter_input(code, strlen(code), NULL, &input);
    AUTO_SANDBOX struct sandbox *sandbox = tool_attach(call);
    const struct sandbox_command command = {
        .words = &words, .additions = &additions, .input = &input, .capture = true
    };
    add_answer(reply, sandbox_exec(sandbox, &command), *timeout, ceiling->longest_life_ms);
    return 0;
}
