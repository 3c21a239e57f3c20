#include "front/mcp/excerpt.h"

#include <string.h>
#include <sys/param.h>

#include "base/formats/terminal_filter.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

#define PIECE 65536

static bool is_utf8_with(const char *data, size_t size, const char *controls)
{
    int length;
    for (size_t at = 0; at < size; at += (size_t)length) {
        uint32_t character;
        if ((length = utf8_decode(data + at, size - at, &character)) <= 0)
            return false;
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        if (is_control && (!character || !strchr(controls, (int)character)))
            return false;
    }
    return true;
}

bool is_plain_text(const char *data, size_t size)
{
    return is_utf8_with(data, size, "\t\n\r");
}

bool is_text(const char *data, size_t size)
{
    return is_utf8_with(data, size, "\t\n\r\a\b\f\v\x1b");
}

/* Control codes go first: one in the middle of a credential would hide it from the masker. */
bool make_safe(const char *data, size_t size, struct buffer *safe)
{
    struct secret_masker *masker = secret_masker_new();
    struct terminal_filter filter = { .mode = FILTER_PLAIN };
    bool is_plain = is_plain_text(data, size);
    for (size_t at = 0; at < size; at += PIECE) {
        AUTO_BUFFER struct buffer plain = { 0 };
        if (is_plain)
            buffer_add(&plain, data + at, MIN(PIECE, size - at));
        else
            terminal_filter_add(&filter, data + at, MIN(PIECE, size - at), &plain);
        secret_masker_add(masker, buffer_text(&plain), plain.size, safe);
    }
    secret_masker_finish(masker, safe);
    return safe->size == size && memcmp(buffer_text(safe), data, size) == 0;
}

size_t character_start(const char *text, size_t at)
{
    while (at && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

char *excerpt(const char *data, size_t size, size_t most, bool *was_cut)
{
    AUTO_BUFFER struct buffer safe = { 0 };
    make_safe(data, size, &safe);
    *was_cut = safe.size > most;
    if (!*was_cut)
        return buffer_take(&safe);
    size_t head = character_start(safe.data, most / 2);
    size_t tail = character_start(safe.data, safe.size - most / 2);
    return xformat("%.*s\n[cordon cut %zu bytes here]\n%s", (int)head, safe.data, tail - head,
                   safe.data + tail);
}
