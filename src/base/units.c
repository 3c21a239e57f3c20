#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define LARGEST ((uint64_t)1 << 53)

struct suffix {
    const char *spellings; /* each between spaces; the first is the one that is printed */
    uint64_t scale;
};

static const struct suffix counts[] = { { "  ", 1 }, { 0 } };
static const struct suffix cpus[] = { { "  ", 1000 }, { 0 } };
static const struct suffix sizes[] = {
    { " T TB Ti TiB ", 1024 * GIB }, { " G GB Gi GiB ", GIB }, { " M MB Mi MiB ", MIB },
    { " K KB Ki KiB ", KIB },        { "  B bytes ", 1 },      { 0 },
};
static const struct suffix times[] = {
    { " d day days ", 86400000 },
    { " h hr hour hours ", 3600000 },
    { " m min mins minute minutes ", 60000 },
    { " s  sec secs second seconds ", 1000 },
    { " ms ", 1 },
    { 0 },
};

static const struct {
    const struct suffix *suffixes;
    const char *expected;
} units[] = {
    [UNIT_COUNT] = { counts, "a whole number, such as 512" },
    [UNIT_BYTES] = { sizes, "a size, such as 512M or 1.5G" },
    [UNIT_MILLISECONDS] = { times, "a time, such as 30s, 500ms or 1h30m" },
    [UNIT_MILLICPUS] = { cpus, "a number of CPUs, such as 2 or 0.5" },
};

static uint64_t read_scale(const char **text, const struct suffix *suffixes)
{
    char word[16];
    int length = 0;
    while (isalpha((unsigned char)(*text)[length]) && length < 12)
        length++;
    snprintf(word, sizeof(word), " %.*s ", length, *text);
    *text += length;
    for (; suffixes->spellings; suffixes++)
        if (strcasestr(suffixes->spellings, word))
            return suffixes->scale;
    return 0;
}

/* One number and its suffix. Too large a value comes back as more than LARGEST. */
static bool read_term(const char **text, enum unit unit, uint64_t *value)
{
    unsigned __int128 number = 0, divisor = 1;
    int digits = 0;
    for (; isdigit((unsigned char)**text); ++*text, digits++)
        if (number <= LARGEST)
            number = number * 10 + (unsigned)(**text - '0');
    if (**text == '.' && unit != UNIT_COUNT) {
        for (++*text; isdigit((unsigned char)**text); ++*text, digits++) {
            if (divisor < 1000000) {
                number = number * 10 + (unsigned)(**text - '0');
                divisor *= 10;
            }
        }
    }
    *text += strspn(*text, " ");
    uint64_t scale = read_scale(text, units[unit].suffixes);
    *text += strspn(*text, " ");
    number = number * scale / divisor;
    *value = number > LARGEST ? LARGEST + 1 : (uint64_t)number;
    return digits && scale;
}

int amount_parse(const char *text, enum unit unit, uint64_t *value, struct error *err)
{
    const char *rest = text + strspn(text, " ");
    uint64_t total = 0, term;
    for (bool first = true; first || *rest; first = false) {
        const char *start = rest;
        bool valid = (first || unit == UNIT_MILLISECONDS) && read_term(&rest, unit, &term);
        /* "1h30" could mean minutes or seconds. */
        bool bare = valid && strspn(start, "0123456789. ") >= (size_t)(rest - start);
        if (!valid || (bare && (!first || *rest)))
            return error_set(err, "\"%.40s\" is not %s", text, units[unit].expected);
        total += term;
        if (total > LARGEST)
            return error_set(err, "\"%.40s\" is too large", text);
    }
    *value = total;
    return 0;
}

static size_t add_term(struct amount_text *out, size_t at, uint64_t value, const struct suffix *by)
{
    const char *name = by->spellings + 1;
    return at + (size_t)snprintf(out->text + at, sizeof(out->text) - at, "%" PRIu64 "%.*s",
                                 value / by->scale, (int)strcspn(name, " "), name);
}

struct amount_text amount_format(uint64_t value, enum unit unit)
{
    struct amount_text out = { "0" };
    if (unit == UNIT_MILLICPUS) {
        snprintf(out.text, sizeof(out.text), "%.15g", (double)value / 1000);
        return out;
    }
    size_t at = 0;
    for (const struct suffix *by = units[unit].suffixes; by->spellings && value; by++) {
        if (unit == UNIT_MILLISECONDS ? value >= by->scale : value % by->scale == 0) {
            at = add_term(&out, at, value, by);
            value %= by->scale;
        }
    }
    return out;
}

struct amount_text size_format_roughly(uint64_t bytes)
{
    struct amount_text out;
    const struct suffix *by = sizes;
    while (by->scale > bytes && by->scale > 1)
        by++;
    if (by->scale == 1)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "B", bytes);
    else
        snprintf(out.text, sizeof(out.text), "%.1f%c", (double)bytes / (double)by->scale,
                 by->spellings[1]);
    return out;
}
