/* Jupyter notebooks: the outputs and Markdown that a viewer renders. Code runs only when asked. */
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "helpers/inspect/markup.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/words.h"

/* The short names are those of format 3. */
static const char page_types[] = "text/html html image/svg+xml svg application/xhtml+xml";
static const char script_types[] =
    "javascript application/javascript text/javascript application/x-javascript "
    "application/vnd.jupyter.widget-view* application/vnd.bokehjs* application/vnd.holoviews* "
    "application/vdom*";

struct source {
    struct inspection *inspection;
    const struct subject *subject;
    uint64_t offset;
};

/* A text is one string, or a list of them. */
static void join(const json_t *value, struct buffer *text)
{
    buffer_add_text(text, "");
    if (json_is_string(value))
        buffer_add(text, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        join(json_array_get(value, i), text);
}

static void inspect_text(struct inspection *inspection, const json_t *value, bool is_markdown)
{
    AUTO_BUFFER struct buffer text = { 0 };
    join(value, &text);
    if (is_markdown)
        inspect_markdown(inspection, text.data, text.size);
    else
        inspect_html_text(inspection, text.data, text.size);
}

static void inspect_bundle(struct inspection *inspection, json_t *bundle)
{
    for (void *at = json_object_iter(bundle); at; at = json_object_iter_next(bundle, at)) {
        const char *type = json_object_iter_key(at);
        if (listed(script_types, type))
            inspection_find(inspection, FINDING_ACTIVE, "an output of type %.60s", type);
        else if (listed(page_types, type) || is_word(type, "text/markdown"))
            inspect_text(inspection, json_object_iter_value(at), is_word(type, "text/markdown"));
    }
}

static void inspect_cell(struct inspection *inspection, const json_t *cell)
{
    const char *type = json_field(cell, "cell_type");
    json_t *outputs = json_object_get(cell, "outputs");
    json_t *attachments = json_object_get(cell, "attachments");
    if (type && listed("markdown heading html", type))
        inspect_text(inspection, json_object_get(cell, "source"), true);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        inspect_bundle(inspection, json_array_get(outputs, i));
        inspect_bundle(inspection, json_object_get(json_array_get(outputs, i), "data"));
    }
    for (void *at = json_object_iter(attachments); at; at = json_object_iter_next(attachments, at))
        inspect_bundle(inspection, json_object_iter_value(at));
}

static void inspect_cells(struct inspection *inspection, const json_t *holder)
{
    const json_t *cells = json_object_get(holder, "cells");
    size_t outer = inspection->where.size;
    for (size_t i = 0; i < json_array_size(cells); i++) {
        buffer_format(&inspection->where, "cell %zu: ", i + 1);
        inspect_cell(inspection, json_array_get(cells, i));
        inspection->where.size = outer;
        buffer_commit(&inspection->where, 0);
    }
}

static size_t supply(void *data, size_t size, void *context)
{
    static char block[SUBJECT_HEAD];
    struct source *source = context;
    size_t within = source->offset % sizeof(block);
    uint64_t start = source->offset - within, left = source->subject->size - source->offset;
    if (!within && subject_read(source->subject, start, block, sizeof(block)) < 0)
        return (size_t)-1;
    size = (size_t)MIN(MIN(size, sizeof(block) - within), left);
    memcpy(data, block + within, size);
    /* JSON has no byte order mark, but editors on Windows write one. */
    if (!source->offset && size >= 3 && encoding_of(source->subject).mark == 3)
        memset(data, ' ', 3);
    source->offset += size;
    inspection_progress(source->inspection, size);
    return size;
}

/* Jupyter goes by the name alone. Under another, a notebook is known by how it is always saved. */
static bool claims(const struct subject *subject)
{
    if (subject_named(subject, ".ipynb"))
        return subject->head_size > 0;
    const char *text = subject->head;
    return *text == '{' && begins_with(text + 1 + strspn(text + 1, BLANKS), "\"cells\"") &&
           strstr(text, "\"cell_type\"");
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    struct source source = { inspection, subject, 0 };
    json_error_t error;
    json_auto_t *notebook =
        json_load_callback(supply, &source, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    if (!notebook && subject_named(subject, ".ipynb"))
        inspection_find(inspection, FINDING_UNINSPECTED,
                        "a notebook that cannot be read as JSON past line %d", error.line);
    const json_t *sheets = json_object_get(notebook, "worksheets");
    inspect_cells(inspection, notebook);
    for (size_t i = 0; i < json_array_size(sheets); i++)
        inspect_cells(inspection, json_array_get(sheets, i));
}

const struct format format_notebook = { claims, inspect };
