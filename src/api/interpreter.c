#include "api/interpreter.h"

#include <strings.h>
#include <time.h>

#include "base/cell.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/frame.h"
#include "base/text.h"
#include "supervisor/job/session/protocol.h"

static const char *const language_names[][2] = {
    { "python", "python" },     { "python3", "python" },
    { "py", "python" },         { "javascript", "javascript" },
    { "js", "javascript" },     { "node", "javascript" },
    { "nodejs", "javascript" }, { "bash", "bash" },
    { "sh", "bash" },           { "shell", "bash" },
};

#define TEXT (1U << JSON_STRING)
#define OBJECT (1U << JSON_OBJECT)

/* All that an event from the sandbox may hold, beside its type. */
static const struct field {
    const char *event, *name;
    unsigned types; /* a bit for each json_type */
    bool is_required;
} fields[] = {
    { "number_of_executions", "execution_count", 1U << JSON_INTEGER, true },
    { "error", "name", TEXT, true },
    { "error", "value", TEXT, true },
    { "error", "traceback", TEXT, true },
    { "result", "is_main_result", 1U << JSON_TRUE | 1U << JSON_FALSE, true },
    { "result", "text", TEXT },
    { "result", "html", TEXT },
    { "result", "markdown", TEXT },
    { "result", "svg", TEXT },
    { "result", "png", TEXT },
    { "result", "jpeg", TEXT },
    { "result", "pdf", TEXT },
    { "result", "latex", TEXT },
    { "result", "javascript", TEXT },
    { "result", "json", OBJECT | 1U << JSON_ARRAY },
    { "result", "data", OBJECT },
    { "result", "chart", OBJECT },
    { "result", "extra", OBJECT },
};

#define MOST_VALUES 1000000

const char *interpreter_language(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(language_names); i++)
        if (strcasecmp(name, language_names[i][0]) == 0)
            return language_names[i][1];
    return NULL;
}

void interpreter_words(const char *context, const char *language, const char *folder,
                       struct strings *words)
{
    const char *all[] = { RUNNER_PATH, "code", context, language, folder };
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        strings_add(words, all[i]);
}

void interpreter_end_words(const char *context, struct strings *words)
{
    strings_add(words, RUNNER_PATH);
    strings_add(words, "code-end");
    strings_add(words, context);
}

void interpreter_input(const char *code, size_t size, const json_t *variables, struct buffer *out)
{
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)variables, name, value) {
        frame_add(out, CELL_NAME, name, strlen(name));
        frame_add(out, CELL_VALUE, json_string_value(value), json_string_length(value));
    }
    frame_add(out, CELL_CODE, code, size);
}

static void add_printed(struct buffer *text, size_t size, bool is_stderr, json_t *events)
{
    struct timespec now;
    if (!size)
        return;
    clock_gettime(CLOCK_REALTIME, &now);
    json_array_append_new(events, json_pack("{ss so sI}", "type", is_stderr ? "stderr" : "stdout",
                                            "text", json_text_sized(text->data, size), "timestamp",
                                            (json_int_t)time_ns(now)));
    buffer_drop(text, size);
}

/* The size without a last character that is cut short. */
static size_t whole_characters(const struct buffer *text)
{
    uint32_t character;
    for (size_t back = 1; back < 4 && back <= text->size; back++)
        if (utf8_decode(text->data + text->size - back, back, &character) < 0)
            return text->size - back;
    return text->size;
}

static json_t *parse_event(const struct frame *frame)
{
    json_error_t failure;
    if (!json_is_bounded(frame->data, frame->size, MOST_VALUES))
        return NULL;
    json_t *event = json_loadb(frame->data, frame->size, JSON_ALLOW_NUL, &failure);
    /* JavaScript writes 1e20 as an integer, which is too large for one here. */
    if (!event && json_error_code(&failure) == json_error_numeric_overflow)
        return json_loadb(frame->data, frame->size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return event;
}

static bool add_event(const struct frame *frame, json_t *events)
{
    json_auto_t *given = parse_event(frame), *event = json_object();
    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        if (!json_field_is(given, "type", field->event))
            continue;
        json_t *value = json_object_get(given, field->name);
        if (value ? !(field->types & 1U << json_typeof(value)) : field->is_required)
            return false;
        json_object_set_new(event, "type", json_string(field->event));
        if (value)
            json_object_set(event, field->name, value);
    }
    return json_object_size(event) && json_array_append(events, event) == 0;
}

static bool add_failure(const struct frame *frame, json_t *events)
{
    const char *colon = memchr(frame->data, ':', frame->size);
    if (!colon)
        return false;
    size_t name = (size_t)(colon - frame->data);
    json_array_append_new(events, json_pack("{ss so so ss}", "type", "error", "name",
                                            json_text_sized(frame->data, name), "value",
                                            json_text_sized(colon + 1, frame->size - name - 1),
                                            "traceback", ""));
    return true;
}

static bool take_frame(struct interpreter_reader *reader, const struct frame *frame, json_t *events)
{
    bool is_stderr = frame->kind == CELL_STDERR;
    struct buffer *text = &reader->cut[is_stderr];
    switch (frame->kind) {
    case CELL_STDOUT:
    case CELL_STDERR:
        buffer_add(text, frame->data, frame->size);
        add_printed(text, whole_characters(text), is_stderr, events);
        return true;
    case CELL_EVENT:
        return add_event(frame, events);
    case CELL_FAILURE:
        return add_failure(frame, events);
    case CELL_END:
        for (int i = 0; i < 2; i++)
            add_printed(&reader->cut[i], reader->cut[i].size, i, events);
        reader->has_ended = true;
        return true;
    default:
        return false;
    }
}

bool interpreter_read(struct interpreter_reader *reader, const char *data, size_t size,
                      json_t *events)
{
    struct frame frame;
    size_t offset = 0;
    int found;
    if (size)
        buffer_add(&reader->unread, data, size);
    while ((found = frame_next(&reader->unread, &offset, CELL_MOST_FRAME, &frame)) > 0)
        if (reader->has_ended || !take_frame(reader, &frame, events)) {
            found = -1;
            break;
        }
    if (offset)
        buffer_drop(&reader->unread, offset);
    return found == 0;
}

void interpreter_reader_free(struct interpreter_reader *reader)
{
    buffer_free(&reader->unread);
    buffer_free(&reader->cut[0]);
    buffer_free(&reader->cut[1]);
}
