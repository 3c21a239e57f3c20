#include "front/mcp/cell_reply.h"

#include <sys/param.h>

#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/mcp/excerpt.h"

#define MOST_RESULTS 40
#define MOST_OF_STRUCTURES 20000
#define MOST_OF_TRACEBACK 10000
#define MOST_OF_MESSAGE 2000
/* Even when earlier results have used up the room. */
#define LEAST_OF_TEXT 500

/* The richest first. A value that has one of the others has only its class's name as "text". */
static const char *const text_formats[] = { "markdown", "latex", "html", "svg", "text" };
static const char *const structure_formats[] = { "json", "data", "chart" };
static const char *const image_formats[] = { "png", "jpeg" };

struct cell_reply cell_reply_new(void)
{
    struct cell_reply cell = { reply_new(), reply_room(), MOST_OF_STRUCTURES };
    json_object_set_new(cell.parts.facts, "results", json_array());
    json_object_set_new(cell.parts.facts, "error", json_null());
    return cell;
}

static json_t *safe_text(const json_t *text, size_t most, bool *was_cut)
{
    bool cut;
    AUTO_FREE char *safe = excerpt(json_string_value(text), json_string_length(text), most, &cut);
    *was_cut |= cut;
    return json_text(safe);
}

static bool is_safe(const char *text, size_t size)
{
    AUTO_BUFFER struct buffer safe = { 0 };
    return make_safe(text, size, &safe);
}

/* JSON's escapes would hide a credential that has a line end or a control code in it. */
static bool has_safe_strings(json_t *value) /* NOLINT(misc-no-recursion): the parser bounds it */
{
    bool safe =
        !json_is_string(value) || is_safe(json_string_value(value), json_string_length(value));
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        safe = safe && is_safe(key, strlen(key)) && has_safe_strings(inner);
    json_array_foreach (value, index, inner)
        safe = safe && has_safe_strings(inner);
    return safe;
}

/* A structure cannot be cut or masked and keep its meaning, so it comes whole or not at all. */
static bool admit_structure(struct cell_reply *cell, json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    size_t size = strlen(text);
    if (size > cell->structure_room || !is_safe(text, size) || !has_safe_strings(value))
        return false;
    cell->structure_room -= size;
    return true;
}

/* A table's text says the same as its HTML in fewer bytes. */
static void show_text(struct cell_reply *cell, const json_t *event, const json_t *result)
{
    const char *title = json_is_true(json_object_get(event, "is_main_result")) ? "result" : "shown";
    const char *text = json_field(result, "text");
    const json_t *structure = json_object_get(result, "json");
    AUTO_FREE char *dumped = structure && (!text || *text == '<') ? json_dumps(structure, 0) : NULL;
    const char *best = dumped ? dumped : json_object_get(event, "data") ? text : NULL;
    for (size_t i = 0; !best && i < ARRAY_LEN(text_formats); i++)
        best = json_field(result, text_formats[i]);
    if (best)
        reply_add_text(&cell->parts, title, best);
}

static void show_image(struct cell_reply *cell, const json_t *event, json_t *result)
{
    for (size_t i = 0; i < ARRAY_LEN(image_formats); i++) {
        AUTO_BUFFER struct buffer bytes = { 0 };
        const char *encoded = json_field(event, image_formats[i]);
        if (!encoded)
            continue;
        if (base64_read(encoded, strlen(encoded), &bytes) &&
            reply_attach_image(&cell->parts, &bytes, &cell->room))
            json_object_set_new(result, "image", json_string(image_formats[i]));
        else
            cell->images_omitted++;
        return;
    }
}

static void add_result(struct cell_reply *cell, const json_t *event)
{
    json_t *results = json_object_get(cell->parts.facts, "results");
    json_t *is_main = json_object_get(event, "is_main_result");
    /* The cell's value comes last, and has one more place. */
    if (json_array_size(results) >= (size_t)MOST_RESULTS + json_is_true(is_main)) {
        cell->results_omitted++;
        return;
    }
    json_t *result = json_pack("{sO}", "is_main_result", is_main);
    bool cut = false;
    for (size_t i = ARRAY_LEN(text_formats); i--;) {
        const json_t *given = json_object_get(event, text_formats[i]);
        if (!given)
            continue;
        json_t *text = safe_text(given, MAX(cell->room.text, LEAST_OF_TEXT), &cut);
        cell->room.text -= MIN(cell->room.text, json_string_length(text));
        json_object_set_new(result, text_formats[i], text);
    }
    for (size_t i = 0; i < ARRAY_LEN(structure_formats); i++) {
        json_t *value = json_object_get(event, structure_formats[i]);
        if (value && admit_structure(cell, value))
            json_object_set(result, structure_formats[i], value);
        else
            cut |= value != NULL;
    }
    json_object_set_new(result, "cut", json_boolean(cut));
    show_text(cell, event, result);
    show_image(cell, event, result);
    json_array_append_new(results, result);
}

static void add_error(struct cell_reply *cell, const json_t *event)
{
    bool cut = false;
    json_t *error = json_pack(
        "{so so so}", "name", safe_text(json_object_get(event, "name"), LEAST_OF_TEXT, &cut),
        "value", safe_text(json_object_get(event, "value"), MOST_OF_MESSAGE, &cut), "traceback",
        safe_text(json_object_get(event, "traceback"), MOST_OF_TRACEBACK, &cut));
    json_object_set_new(cell->parts.facts, "error", error);
}

void cell_reply_add(struct cell_reply *cell, const json_t *event)
{
    if (json_field_is(event, "type", "result"))
        add_result(cell, event);
    else if (json_field_is(event, "type", "error"))
        add_error(cell, event);
    else
        json_object_set(cell->parts.facts, "execution_count",
                        json_object_get(event, "execution_count"));
}

static void show_error(struct reply *reply, const json_t *error)
{
    const char *traceback = json_field(error, "traceback");
    AUTO_FREE char *summary =
        xformat("%s: %s", json_field(error, "name"), json_field(error, "value"));
    AUTO_FREE char *text = strstr(traceback, summary)
                               ? xstrdup(traceback)
                               : xformat("%s%s%s", summary, *traceback ? "\n" : "", traceback);
    reply_add_text(reply, "error", text);
}

bool cell_reply_finish(struct cell_reply *cell, struct reply *reply)
{
    struct notifier notifier = reply_notifier(reply);
    json_array_extend(reply->blocks, cell->parts.blocks);
    json_decref(cell->parts.blocks);
    json_object_update_new(reply->facts, cell->parts.facts);
    if (cell->results_omitted)
        notify(&notifier, "left out %zu more result%s; display fewer in one call",
               cell->results_omitted, plural(cell->results_omitted));
    if (cell->images_omitted)
        notify(&notifier,
               "left out %zu image%s that one result cannot carry; show fewer or smaller ones",
               cell->images_omitted, plural(cell->images_omitted));
    const json_t *error = json_object_get(reply->facts, "error");
    if (json_is_object(error))
        show_error(reply, error);
    return json_is_object(error);
}
