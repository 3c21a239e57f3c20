/* The interpreter's port: running cells, and the list of contexts. A context's process is in the
 * sandbox, and starts with its first cell. */
#include "api/interpreter.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/job_names.h"
#include "helpers/http/calls.h"

#define MOST_CONTEXTS 64
#define OTHER_LANGUAGE                                                                             \
    "cordon's interpreter runs python, javascript and bash; run any other language as a command"

struct cell {
    struct call call;
    struct buffer input, output[2];
    struct interpreter_reader reader;
};

static json_t *context_json(const char *id, const char *language, const char *folder)
{
    return json_pack("{ss ss so}", "id", id, "language", language, "cwd", json_text(folder));
}

/* Under the lock. Each language's default context is named after it. */
static json_t *contexts_of(struct hosted *box)
{
    if (!box->contexts)
        box->contexts = json_pack("[oo]", context_json("python", "python", SERVED_HOME),
                                  context_json("javascript", "javascript", SERVED_HOME));
    return box->contexts;
}

/* Gives a copy. With a `language`, one that is missing is made. */
static json_t *find_context(struct exchange *exchange, const char *id, const char *language,
                            const char *folder, bool removes)
{
    HOLD(&server.lock);
    json_t *all = contexts_of(exchange->box), *context;
    size_t index;
    json_array_foreach (all, index, context) {
        if (!json_field_is(context, "id", id))
            continue;
        json_t *copy = json_deep_copy(context);
        if (removes)
            json_array_remove(all, index);
        return copy;
    }
    if (!language)
        reply_refusal(exchange, MHD_HTTP_NOT_FOUND, "context %.80s not found", id);
    else if (json_array_size(all) >= MOST_CONTEXTS)
        reply_refusal(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "a sandbox has at most %d contexts",
                      MOST_CONTEXTS);
    else if (json_array_append_new(all, context_json(id, language, folder)) == 0)
        return context_json(id, language, folder);
    return NULL;
}

static const char *language_of(struct exchange *exchange)
{
    const char *given = json_field_or(exchange->json, "language", "python");
    const char *language = interpreter_language(*given ? given : "python");
    if (!language)
        reply_refusal(exchange, MHD_HTTP_NOT_IMPLEMENTED, OTHER_LANGUAGE);
    return language;
}

int answer_context_list(struct exchange *exchange)
{
    HOLD(&server.lock);
    return reply_json(exchange, MHD_HTTP_OK, json_deep_copy(contexts_of(exchange->box)));
}

int answer_context_create(struct exchange *exchange)
{
    if (need_type(exchange, exchange->json, "cwd", JSON_STRING) ||
        need_type(exchange, exchange->json, "language", JSON_STRING))
        return -1;
    const char *language = language_of(exchange);
    AUTO_FREE char *folder =
        language ? path_for(exchange, json_field(exchange->json, "cwd")) : NULL;
    json_t *context =
        folder ? find_context(exchange, token_new().text, language, folder, false) : NULL;
    return context ? reply_json(exchange, MHD_HTTP_OK, context) : -1;
}

int answer_context_end(struct exchange *exchange)
{
    json_auto_t *context = find_context(exchange, exchange->parameter, NULL, NULL,
                                        strcmp(exchange->method, "DELETE") == 0);
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_CALL struct call call = NO_CALL;
    json_auto_t *nothing = json_array();
    if (!context)
        return -1;
    interpreter_end_words(json_field(context, "id"), &words);
    if (call_open(exchange, &(struct command){ &words }, &call) < 0 ||
        file_finish(exchange, &call, NULL, "end the context", nothing) < 0)
        return -1;
    return reply_json(exchange, MHD_HTTP_OK, json_null());
}

static void cell_close(void *state)
{
    struct cell *cell = state;
    call_close(&cell->call);
    buffer_free(&cell->input);
    buffer_free(&cell->output[0]);
    buffer_free(&cell->output[1]);
    interpreter_reader_free(&cell->reader);
}

static json_t *error_event(const char *name, const char *value)
{
    return json_pack("{ss ss so ss}", "type", "error", "name", name, "value", json_text(value),
                     "traceback", "");
}

/* What cordon has to say of a cell, such as a limit or a blocked host, reaches whoever wrote it. */
static void add_last_events(struct cell *cell, json_t *events)
{
    AUTO_FREE char *said = call_explanation(&cell->call), *line = xformat("cordon: %s\n", said);
    if (!cell->reader.has_ended)
        json_array_append_new(
            events, error_event("CellStopped", *said ? said : "the cell's command was killed"));
    else if (*said)
        json_array_append_new(events,
                              json_pack("{ss so sI}", "type", "stderr", "text", json_text(line),
                                        "timestamp", (json_int_t)clock_wall_ms() * 1000000));
    json_array_append_new(events, json_pack("{ss}", "type", "end_of_execution"));
}

/* A client learns of a lost sandbox from a broken stream. When it leaves, the cell is interrupted.
 */
static int pass_events(struct exchange *exchange, struct buffer *piece)
{
    struct cell *cell = exchange->state;
    json_auto_t *events = json_array();
    int result = call_step(&cell->call,
                           (struct call_wait){ exchange->client_fd, KEEPALIVE_MS, &cell->input },
                           cell->output);
    size_t held = cell->input.size + PARSED_GROWTH * cell->reader.unread.size;
    if (result < 0 || call_lost_sandbox(&cell->call) || !exchange_may_hold(exchange, held) ||
        !interpreter_read(&cell->reader, buffer_text(&cell->output[0]), cell->output[0].size,
                          events))
        return -1;
    cell->output[0].size = cell->output[1].size = 0;
    if (!cell->reader.unread.size)
        buffer_free(&cell->reader.unread);
    if (!result)
        json_array_append_new(events, json_pack("{ss}", "type", "keepalive"));
    if (call_is_done(&cell->call))
        add_last_events(cell, events);
    for (size_t i = 0; i < json_array_size(events); i++)
        json_write_exact_line(json_array_get(events, i), piece);
    return !call_is_done(&cell->call);
}

static json_t *context_for_cell(struct exchange *exchange)
{
    const char *id = json_field(exchange->json, "context_id");
    if (id && json_field(exchange->json, "language")) {
        reply_refusal(exchange, MHD_HTTP_BAD_REQUEST, "give a context or a language, and not both");
        return NULL;
    }
    const char *language = id ? NULL : language_of(exchange);
    return id || language ? find_context(exchange, id ? id : language, language, SERVED_HOME, false)
                          : NULL;
}

int answer_execute(struct exchange *exchange)
{
    const json_t *request = exchange->json, *code = json_object_get(request, "code");
    const json_t *variables = json_object_get(request, "env_vars");
    if (!json_is_string(code))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "code must be a string");
    if (need_type(exchange, request, "env_vars", JSON_OBJECT) ||
        need_type(exchange, request, "language", JSON_STRING) ||
        need_type(exchange, request, "context_id", JSON_STRING))
        return -1;
    /* Older clients show nothing of a refusal here but its status. */
    const char *language = json_field_or(request, "language", "");
    if (*language && !interpreter_language(language))
        return reply_json(exchange, MHD_HTTP_OK,
                          error_event("UnsupportedLanguage", OTHER_LANGUAGE));
    json_auto_t *context = context_for_cell(exchange);
    if (!context)
        return -1;
    struct cell *cell = exchange_keep(exchange, sizeof(*cell), cell_close);
    AUTO_STRINGS struct strings words = { 0 };
    cell->call = NO_CALL;
    interpreter_words(json_field(context, "id"), json_field(context, "language"),
                      json_field(context, "cwd"), &words);
    interpreter_input(json_string_value(code), json_string_length(code),
                      json_is_object(variables) ? variables : NULL, &cell->input);
    if (call_open(exchange, &(struct command){ &words, .is_long = true }, &cell->call) < 0 ||
        call_await_start(exchange, &cell->call) < 0)
        return -1;
    server.counters.commands++;
    return reply_stream(exchange, MHD_HTTP_OK, "application/json", MHD_SIZE_UNKNOWN, pass_events);
}
