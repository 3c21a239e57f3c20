#include "front/mcp/reply.h"

#include <string.h>

#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "front/mcp/excerpt.h"

#define MOST_OF_STREAM 20000
#define MOST_NOTICES 30

struct reply reply_new(void)
{
    return (struct reply){ .facts = json_object(), .blocks = json_array() };
}

void reply_headline(struct reply *reply, const char *format, ...)
{
    FORMATTED(text, format);
    free(reply->headline);
    reply->headline = xstrdup(text);
}

static void keep_event(void *context, const struct event *event)
{
    struct reply *reply = context;
    if (!event->text)
        return;
    /* The last one may say where the job's files wait. */
    if (reply->events.count == MOST_NOTICES) {
        struct kept_event *dropped = &reply->events.items[--reply->events.count];
        free(dropped->text);
        free(dropped->detail);
    }
    *VECTOR_ADD(&reply->events) =
        (struct kept_event){ xstrdup(event->text), xstrdup(event->detail ? event->detail : ""),
                             event->remedy };
}

struct notifier reply_notifier(struct reply *reply)
{
    return (struct notifier){ keep_event, reply };
}

static json_t *text_block(const char *text)
{
    return json_pack("{ss so}", "type", "text", "text", json_text(text));
}

void reply_add_text(struct reply *reply, const char *title, const char *text)
{
    AUTO_FREE char *whole = title ? xformat("%s:\n%s", title, text) : xstrdup(text);
    json_array_append_new(reply->blocks, text_block(whole));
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

static void add_code(struct reply *reply, const struct error *err)
{
    if (*err->text)
        json_object_set_new(reply->facts, "code", json_string(error_code_name(err->code)));
}

bool reply_take_status(struct reply *reply, const struct sandbox_result *result)
{
    add_code(reply, &result->error);
    reply->failed = result->status != 0;
    return !reply->failed;
}

/* An output that is held is no failure of the command. */
void reply_add_command(struct reply *reply, const struct sandbox_result *result,
                       uint64_t timeout_ms, uint64_t most_ms)
{
    const struct outcome *outcome = &result->outcome;
    int status = result->status == STATUS_HELD && outcome->exit_code == 0 ? 0 : result->status;
    reply_take_status(reply, result);
    if (!result->has_outcome)
        return;
    reply->failed = status != 0;
    reply->longer_timeout_ms = timeout_ms < most_ms && !result->session_ended ? most_ms : 0;
    json_object_update_new(reply->facts, json_pack("{si so so}", "exit_status", status, "outcome",
                                                   outcome_json(outcome), "blocked",
                                                   blocked_of(result->parts[RESULT_CONNECTIONS])));
    for (int i = 0; i < 2; i++) {
        const struct buffer *written = &result->output[i];
        const char *name = i ? "stderr" : "stdout";
        bool cut;
        AUTO_FREE char *text = excerpt(buffer_text(written), written->size, MOST_OF_STREAM, &cut);
        json_object_set_new(reply->facts, i ? "stderr_cut" : "stdout_cut", json_boolean(cut));
        json_object_set_new(reply->facts, name, json_text(text));
        if (*text)
            reply_add_text(reply, name, text);
    }
    const char *signal = sigabbrev_np(outcome->signal);
    bool crashed = signal && outcome->status == OUTCOME_SIGNALED;
    reply_headline(reply, "exit status %d%s%s%s", status, crashed ? ", by SIG" : "",
                   crashed ? signal : "",
                   json_array_size(reply->blocks) ? "" : "; nothing was printed");
}

void reply_fail(struct reply *reply, const struct error *err)
{
    struct notifier notifier = reply_notifier(reply);
    notify_error(&notifier, err);
    add_code(reply, err);
    reply->failed = true;
}

/* A model has the call's arguments, and no flags. Where only a flag helps, it gets the operator's
 * words to pass on. */
static char *word_for_model(const struct reply *reply, const struct kept_event *event)
{
    static const char *const wordings[REMEDY_KIND_COUNT] = {
        [REMEDY_OTHER_WORKDIR] = "give workdir a folder that the sandbox has",
        [REMEDY_WORK_IN_PLACE] = "deletions are not applied to the operator's files",
        [REMEDY_RESUME] = "only the operator may lift that",
    };
    if (event->remedy == REMEDY_OUTPUT_BUDGET)
        return xformat("held %s, as it is past what one call may return; make it smaller",
                       event->detail);
    if (event->remedy == REMEDY_RAISE_LIMIT && reply->longer_timeout_ms &&
        strcmp(event->detail, limit_name(LIMIT_TIMEOUT)) == 0)
        return xformat("%s; raise it with timeout_seconds, up to %.12g", event->text,
                       (double)reply->longer_timeout_ms / 1000);
    if (wordings[event->remedy])
        return xformat("%s; %s", event->text, wordings[event->remedy]);
    return remedy_sentence(event->text, event->remedy, event->detail);
}

static void add_notices(struct reply *reply)
{
    json_t *notices = json_array();
    bool names_flag = false;
    VECTOR_EACH (event, &reply->events) {
        AUTO_FREE char *words = word_for_model(reply, event);
        AUTO_FREE char *masked = secret_mask(words), *escaped = text_escape(masked);
        json_array_append_new(notices, json_text(escaped));
        names_flag |= strstr(escaped, " --") != NULL;
        free(event->text);
        free(event->detail);
    }
    free(reply->events.items);
    if (names_flag)
        json_array_append_new(
            notices, json_string("flags are the operator's, who starts `cordon mcp` with them; "
                                 "no tool call can set one. Do without, or ask the operator"));
    json_object_set_new(reply->facts, "notices", notices);
}

json_t *reply_finish(struct reply *reply)
{
    AUTO_BUFFER struct buffer own = { 0 };
    size_t index;
    const json_t *notice;
    add_notices(reply);
    buffer_add_text(&own, reply->headline ? reply->headline : "");
    json_array_foreach (json_object_get(reply->facts, "notices"), index, notice)
        buffer_format(&own, "%scordon: %s", own.size ? "\n" : "", json_string_value(notice));
    if (own.size)
        json_array_insert_new(reply->blocks, 0, text_block(own.data));
    free(reply->headline);
    return json_pack("{so so sb}", "content", reply->blocks, "structuredContent", reply->facts,
                     "isError", reply->failed);
}

json_t *reply_of_error(const struct error *err)
{
    struct reply reply = reply_new();
    reply_fail(&reply, err);
    return reply_finish(&reply);
}
