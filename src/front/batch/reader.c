#include "front/batch/reader.h"

#include <string.h>

#define TOO_LONG "it is longer than 16M; bring large files with --in or --mount"
#define NOT_TEXT "it is not Unicode text, or has a NUL; save the file as UTF-8"

void line_reader_add(struct line_reader *reader, const char *data, size_t size)
{
    if (reader->start)
        buffer_drop(&reader->raw, reader->start);
    reader->scanned -= reader->start;
    reader->start = 0;
    buffer_add(&reader->raw, data, size);
}

static size_t unit_size(const struct line_reader *reader)
{
    return reader->encoding == ENCODING_UTF8 ? 1 : 2;
}

/* Moves `scanned` to the end of the line, and says whether that is there yet. */
static bool scan(struct line_reader *reader)
{
    size_t step = unit_size(reader);
    for (; reader->scanned + step <= reader->raw.size; reader->scanned += step) {
        const char *at = reader->raw.data + reader->scanned;
        uint32_t unit = step == 1 ? (unsigned char)*at : utf16_unit(at, reader->encoding);
        bool ends_earlier_line = unit == '\n' && reader->after_return;
        reader->after_return = unit == '\r';
        if (ends_earlier_line)
            reader->start += step;
        else if (unit == '\n' || unit == '\r')
            return true;
    }
    if (reader->ended)
        reader->scanned = reader->raw.size;
    return false;
}

/* False if it is blank. */
static bool decode(struct line_reader *reader, size_t size, struct batch_line *line)
{
    struct error unused;
    *line = (struct batch_line){ .number = reader->passed + 1, .text = "" };
    buffer_free(&reader->text);
    if (size > LINE_MOST)
        line->fault = TOO_LONG;
    else if (encoding_convert(reader->raw.data + reader->start, size, reader->encoding,
                              &reader->text, &unused) < 0)
        line->fault = NOT_TEXT;
    if (line->fault)
        return true;
    line->text = buffer_text(&reader->text);
    line->size = reader->text.size;
    return strspn(line->text, " \t") < line->size;
}

bool line_reader_next(struct line_reader *reader, struct batch_line *line)
{
    if (!reader->raw.size || (!reader->has_encoding && reader->raw.size < 2 && !reader->ended))
        return false;
    if (!reader->has_encoding)
        reader->encoding = encoding_declared(reader->raw.data, reader->raw.size);
    reader->has_encoding = true;
    for (;;) {
        bool whole = scan(reader);
        size_t size = reader->scanned - reader->start;
        if (!whole && (!size || !(reader->ended || reader->skipping || size > LINE_MOST)))
            return false;
        bool found = !reader->skipping && decode(reader, size, line);
        reader->start = reader->scanned += whole ? unit_size(reader) : 0;
        reader->passed += whole;
        reader->skipping = !whole;
        if (found)
            return true;
    }
}

void line_reader_free(struct line_reader *reader)
{
    buffer_free(&reader->raw);
    buffer_free(&reader->text);
    *reader = (struct line_reader){ 0 };
}
