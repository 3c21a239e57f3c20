#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#include "base/buffer.h"

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), wanted = strlen(end);
    return length >= wanted && strcmp(text + length - wanted, end) == 0;
}

int utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((size_t)i >= size)
            return -1;
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

bool utf8_valid(const char *text, size_t size)
{
    uint32_t character;
    for (size_t at = 0; at < size;) {
        int length = utf8_decode(text + at, size - at, &character);
        if (length <= 0)
            return false;
        at += (size_t)length;
    }
    return true;
}

bool character_hides(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x061c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_escape(const char *text)
{
    struct buffer out = { 0 };
    for (size_t size = strlen(text), at = 0; at < size;) {
        uint32_t character;
        int length = utf8_decode(text + at, size - at, &character);
        if (length > 0 && !character_hides(character))
            buffer_add(&out, text + at, (size_t)length);
        else
            buffer_format(&out, length > 1 ? "\\u%04x" : "\\x%02x", character);
        at += length > 0 ? (size_t)length : 1;
    }
    return buffer_take(&out);
}

char *shell_quote(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    struct buffer out = { 0 };
    buffer_add_text(&out, "'");
    for (; *text; text++)
        buffer_add(&out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_add_text(&out, "'");
    return buffer_take(&out);
}

char *text_few_of(const struct strings *names)
{
    struct buffer out = { 0 };
    size_t shown = MIN(names->count, 3);
    for (size_t i = 0; i < shown; i++)
        buffer_format(&out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > shown)
        buffer_format(&out, " and %zu more", names->count - shown);
    return buffer_take(&out);
}

size_t spelling_distance(const char *first, const char *second)
{
    enum {
        LONGEST = 48
    };
    size_t rows = strnlen(first, LONGEST), columns = strnlen(second, LONGEST);
    unsigned cost[LONGEST + 1][LONGEST + 1] = { 0 };
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned best = cost[i - 1][j - 1] + (first[i - 1] != second[j - 1]);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && first[i - 1] == second[j - 2] && first[i - 2] == second[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}
