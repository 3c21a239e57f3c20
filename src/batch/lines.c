#include "batch/lines.h"

#include <string.h>

#define TOO_LONG "it is longer than 16M; bring large files with --in or --mount"
#define NOT_TEXT "it is not Unicode text, or has a NUL; save the file as UTF-8"

void lines_add(struct lines *lines, const char *data, size_t size)
{
    if (lines->start)
        buffer_drop(&lines->raw, lines->start);
    lines->scanned -= lines->start;
    lines->start = 0;
    buffer_add(&lines->raw, data, size);
}

static size_t unit_size(const struct lines *lines)
{
    return lines->encoding == ENCODING_UTF8 ? 1 : 2;
}

/* Moves `scanned` to the end of the line, and says whether that is there yet. */
static bool scan(struct lines *lines)
{
    size_t step = unit_size(lines);
    for (; lines->scanned + step <= lines->raw.size; lines->scanned += step) {
        const char *at = lines->raw.data + lines->scanned;
        uint32_t unit = step == 1 ? (unsigned char)*at : utf16_unit(at, lines->encoding);
        bool ends_earlier_line = unit == '\n' && lines->after_return;
        lines->after_return = unit == '\r';
        if (ends_earlier_line)
            lines->start += step;
        else if (unit == '\n' || unit == '\r')
            return true;
    }
    if (lines->ended)
        lines->scanned = lines->raw.size;
    return false;
}

/* False if it is blank. */
static bool decode(struct lines *lines, size_t size, struct batch_line *line)
{
    struct error unused;
    *line = (struct batch_line){ .number = lines->passed + 1, .text = "" };
    buffer_free(&lines->text);
    if (size > LINE_MOST)
        line->fault = TOO_LONG;
    else if (encoding_convert(lines->raw.data + lines->start, size, lines->encoding, &lines->text,
                              &unused) < 0)
        line->fault = NOT_TEXT;
    if (line->fault)
        return true;
    line->text = buffer_text(&lines->text);
    line->size = lines->text.size;
    return strspn(line->text, " \t") < line->size;
}

bool lines_next(struct lines *lines, struct batch_line *line)
{
    if (!lines->raw.size || (!lines->has_encoding && lines->raw.size < 2 && !lines->ended))
        return false;
    if (!lines->has_encoding)
        lines->encoding = encoding_detect(lines->raw.data, lines->raw.size);
    lines->has_encoding = true;
    for (;;) {
        bool whole = scan(lines);
        size_t size = lines->scanned - lines->start;
        if (!whole && (!size || !(lines->ended || lines->skipping || size > LINE_MOST)))
            return false;
        bool found = !lines->skipping && decode(lines, size, line);
        lines->start = lines->scanned += whole ? unit_size(lines) : 0;
        lines->passed += whole;
        lines->skipping = !whole;
        if (found)
            return true;
    }
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->raw);
    buffer_free(&lines->text);
    *lines = (struct lines){ 0 };
}
