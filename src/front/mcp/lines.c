#include "front/mcp/lines.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

#define ESCAPE_SIZE 6

static bool is_surrogate(const char *text, const char *third_digits)
{
    return text[0] == '\\' && text[1] == 'u' && (text[2] == 'd' || text[2] == 'D') && text[3] &&
           strchr(third_digits, text[3]) && strnlen(text, ESCAPE_SIZE) == ESCAPE_SIZE;
}

/* JavaScript writes half a pair when it has cut a string inside an emoji. That is no reason to
 * lose a request whose sender waits for its answer. */
static void replace_lone_surrogates(char *text)
{
    static const char high[] = "89abAB", low[] = "cdefCDEF";
    while ((text = strchr(text, '\\')) && text[1]) {
        if (is_surrogate(text, high) && is_surrogate(text + ESCAPE_SIZE, low))
            text += ESCAPE_SIZE;
        else if (is_surrogate(text, high) || is_surrogate(text, low))
            mempcpy(text, "\\ufffd", ESCAPE_SIZE);
        text += 2;
    }
}

/* JavaScript writes 1e20 in full, which no integer holds. Its sender waits for an answer too. */
static json_t *parse(const char *text, size_t size, json_error_t *failure)
{
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *value = json_loadb(text, size, flags, failure);
    if (value || json_error_code(failure) != json_error_numeric_overflow)
        return value;
    value = json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, failure);
    const json_t *id = json_object_get(value, "id");
    double number = json_real_value(id);
    if (json_is_real(id) && number > -0x1p53 && number < 0x1p53)
        json_object_set_new(value, "id", json_integer((json_int_t)number));
    return value;
}

/* The parser's own message would quote the line, which may hold a secret. */
static void take_line(struct buffer *line, line_receiver *receive, void *context)
{
    size_t start = starts_with(buffer_text(line), "\xef\xbb\xbf") ? 3 : 0;
    if (start + strspn(buffer_text(line) + start, " \t\r") == line->size)
        return;
    replace_lone_surrogates(line->data);
    json_error_t failure;
    struct error err = { 0 };
    json_auto_t *value = parse(line->data + start, line->size - start, &failure);
    if (!value)
        error_set(&err, "%s at byte %d; send one JSON message a line, in UTF-8",
                  json_error_code(&failure) == json_error_duplicate_key ? "a key is repeated"
                                                                        : "this is not JSON",
                  failure.position);
    receive(context, value, &err);
}

void lines_add(struct lines *lines, const char *data, size_t size, line_receiver *receive,
               void *context)
{
    for (const char *end = data + size, *newline; data < end; data = newline ? newline + 1 : end) {
        newline = memchr(data, '\n', (size_t)(end - data));
        size_t length = (size_t)((newline ? newline : end) - data);
        if (!lines->skipping && lines->line.size + length > LONGEST_LINE) {
            struct error err;
            error_set(&err, "the message is longer than %s; send less in one call",
                      amount_format(LONGEST_LINE, UNIT_BYTES).text);
            receive(context, NULL, &err);
            lines->skipping = true;
        }
        if (!lines->skipping)
            buffer_add(&lines->line, data, length);
        if (!newline)
            return;
        if (!lines->skipping)
            take_line(&lines->line, receive, context);
        buffer_free(&lines->line);
        lines->skipping = false;
    }
}
