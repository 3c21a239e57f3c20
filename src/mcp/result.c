#include "mcp/result.h"

#include <string.h>

#include "base/text.h"
#include "formats/json_text.h"
#include "job/job.h"
#include "mcp/excerpt.h"
#include "secrets/secrets.h"

#define MOST_OF_STREAM 20000
#define MOST_NOTICES 30

struct result result_new(void)
{
    return (struct result){ .facts = json_pack("{s[]}", "notices"), .blocks = json_array() };
}

void result_headline(struct result *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(result->headline);
    result->headline = xvformat(format, arguments);
    va_end(arguments);
}

static void add_notice(void *context, const char *text)
{
    json_t *notices = json_object_get(((struct result *)context)->facts, "notices");
    AUTO_FREE char *masked = secret_mask(text), *escaped = text_escape(masked);
    if (json_array_size(notices) < MOST_NOTICES)
        json_array_append_new(notices, json_text(escaped));
}

struct notifier result_notifier(struct result *result)
{
    return (struct notifier){ add_notice, result };
}

static json_t *text_block(const char *text)
{
    return json_pack("{ss so}", "type", "text", "text", json_text(text));
}

void result_add_text(struct result *result, const char *title, const char *text)
{
    AUTO_FREE char *whole = title ? xformat("%s:\n%s", title, text) : xstrdup(text);
    json_array_append_new(result->blocks, text_block(whole));
}

static json_t *blocked_of(const json_t *connections)
{
    json_t *blocked = json_array(), *connection;
    size_t index;
    json_array_foreach (connections, index, connection)
        if (json_field_is(connection, "verdict", "blocked") &&
            json_array_size(blocked) < MOST_NOTICES)
            json_array_append(blocked, connection);
    return blocked;
}

/* An output that is held is no failure of the command. */
void result_add_command(struct result *result, int status, const json_t *account,
                        const struct console *console)
{
    json_t *outcome = json_object_get(account, "outcome");
    if (status == STATUS_HELD && json_integer_value(json_object_get(outcome, "exit_code")) == 0)
        status = 0;
    result->failed = status != 0;
    json_object_update_new(
        result->facts, json_pack("{si sO* so}", "exit_status", status, "outcome", outcome,
                                 "blocked", blocked_of(json_object_get(account, "connections"))));
    for (int i = 0; i < 2; i++) {
        const struct buffer *written = &console->streams[i].captured;
        const char *name = i ? "stderr" : "stdout";
        bool cut;
        AUTO_FREE char *text = excerpt(buffer_text(written), written->size, MOST_OF_STREAM, &cut);
        json_object_set_new(result->facts, i ? "stderr_cut" : "stdout_cut", json_boolean(cut));
        json_object_set_new(result->facts, name, json_text(text));
        if (*text)
            result_add_text(result, name, text);
    }
    const char *signal = sigabbrev_np((int)json_integer_value(json_object_get(outcome, "signal")));
    bool crashed = signal && json_field_is(outcome, "status", "signaled");
    result_headline(result, "exit status %d%s%s%s", status, crashed ? ", by SIG" : "",
                    crashed ? signal : "",
                    json_array_size(result->blocks) ? "" : "; nothing was printed");
}

static void reword(struct result *result, const char *old, const char *new)
{
    size_t index;
    json_t *notice;
    json_array_foreach (json_object_get(result->facts, "notices"), index, notice) {
        const char *text = json_string_value(notice), *found = strstr(text, old);
        AUTO_FREE char *reworded =
            found ? xformat("%.*s%s%s", (int)(found - text), text, new, found + strlen(old)) : NULL;
        if (reworded)
            json_string_set(notice, reworded);
    }
}

void result_advise_timeout(struct result *result, uint64_t timeout_ms, uint64_t most_ms)
{
    const json_t *outcome = json_object_get(result->facts, "outcome");
    AUTO_FREE char *advice = xformat("with timeout_seconds, up to %.12g", (double)most_ms / 1000);
    if (timeout_ms < most_ms && json_field_is(outcome, "limit", "timeout"))
        reword(result, "with --timeout", advice);
}

void result_fail(struct result *result, const struct error *err)
{
    add_notice(result, err->text);
    result->failed = true;
}

/* The notices are worded for whoever runs cordon, and that is not the model. */
static const struct {
    const char *old, *new;
} rewordings[] = {
    { "--workdir a folder that the session", "workdir a folder that the sandbox" },
    { " of --max-size", " that one call may return" },
    { "raise that budget, or release less with --keep", "make it smaller" },
    { "applied only in place, as with --in DIR --out DIR", "not applied to the operator's files" },
    { "lift that with cordon resume", "only the operator may lift that" },
};

static void explain_flags(struct result *result)
{
    json_t *notices = json_object_get(result->facts, "notices"), *notice;
    size_t index;
    bool names_flag = false;
    for (size_t i = 0; i < ARRAY_LEN(rewordings); i++)
        reword(result, rewordings[i].old, rewordings[i].new);
    json_array_foreach (notices, index, notice)
        names_flag |= strstr(json_string_value(notice), " --") != NULL;
    if (names_flag)
        json_array_append_new(
            notices, json_string("flags are the operator's, who starts `cordon mcp` with them; "
                                 "no tool call can set one. Do without, or ask the operator"));
}

json_t *result_finish(struct result *result)
{
    AUTO_BUFFER struct buffer own = { 0 };
    size_t index;
    const json_t *notice;
    explain_flags(result);
    buffer_add_text(&own, result->headline ? result->headline : "");
    json_array_foreach (json_object_get(result->facts, "notices"), index, notice)
        buffer_format(&own, "%scordon: %s", own.size ? "\n" : "", json_string_value(notice));
    if (own.size)
        json_array_insert_new(result->blocks, 0, text_block(own.data));
    free(result->headline);
    return json_pack("{so so sb}", "content", result->blocks, "structuredContent", result->facts,
                     "isError", result->failed);
}

json_t *result_of_error(const struct error *err)
{
    struct result result = result_new();
    result_fail(&result, err);
    return result_finish(&result);
}
