#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/secrets/encoded.h"

/* Less text than this holds no credential that the rules know. */
#define SHORTEST_TEXT 16
#define SHORTEST_RUN 22
/* Any text that is long enough covers one of the groups of three bytes that lie so far apart. */
#define PROBE_STEP 12

/* What a character is: 0, a digit's value with DIGIT set, or the end of a line. */
#define DIGIT 0x40
#define LINE_END 0x80

static const uint8_t *character_classes(void)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static _Thread_local uint8_t classes[256];
    if (classes['A'])
        return classes;
    for (uint8_t value = 0; alphabet[value]; value++)
        classes[(uint8_t)alphabet[value]] = DIGIT | value;
    classes['-'] = classes['+'];
    classes['_'] = classes['/'];
    classes['\r'] = classes['\n'] = LINE_END;
    return classes;
}

/* The compiler gives these the processor's vector instructions. */
typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
typedef uint64_t two_words __attribute__((vector_size(16)));

/* A bit for each of 16 bytes that has a class, the first one lowest. */
static inline uint64_t classed_bits(const uint8_t *source)
{
    sixteen_bytes bytes;
    memcpy(&bytes, source, sizeof(bytes));
    sixteen_bytes letter = (bytes | 0x20) - 'a', digit = bytes - '/';
    two_words has = (two_words)((letter < 26) | (digit < 11) | (bytes == '+') | (bytes == '-') |
                                (bytes == '_') | (bytes == '\r') | (bytes == '\n'));
    /* The product gathers the top bit of each byte in its own top byte. */
    const uint64_t tops = 0x8080808080808080, gathers = 0x0002040810204081;
    return (le64toh(has[0]) & tops) * gathers >> 56 | (le64toh(has[1]) & tops) * gathers >> 56 << 8;
}

/* Where SHORTEST_RUN bytes in a row first have a class. It judges 64 bytes with no branch, and
 * keeps the last 32 for a run that crosses into the next. */
static size_t next_run(const uint8_t *source, size_t size, size_t start)
{
    _Static_assert(SHORTEST_RUN > 16 && SHORTEST_RUN <= 32, "the shifts below add up to it");
    const uint8_t *classes = character_classes();
    uint64_t bits = 0;
    size_t at = start;
    for (; at + 32 <= size; at += 32) {
        bits = bits >> 32 | classed_bits(source + at) << 32 | classed_bits(source + at + 16) << 48;
        uint64_t runs = bits & bits >> 1;
        runs &= runs >> 2;
        runs &= runs >> 4;
        runs &= runs >> 8;
        runs &= runs >> (SHORTEST_RUN - 16);
        if (runs)
            return at + (size_t)__builtin_ctzll(runs) - 32;
    }
    at = at > start ? at - SHORTEST_RUN : start;
    for (size_t length = 0; at < size; at++) {
        length = classes[source[at]] ? length + 1 : 0;
        if (length == SHORTEST_RUN)
            return at + 1 - SHORTEST_RUN;
    }
    return size;
}

/* The length of a line's end with the indentation after it, also as a string literal spells it. */
static size_t wrap_length(const uint8_t *source, size_t size, size_t start)
{
    size_t at = start;
    if (source[at] == '\r' || source[at] == '\n')
        at++;
    else if (source[at] == '\\' && at + 1 < size && strchr("nr", source[at + 1]))
        at += 2;
    while (at > start && at < size && (source[at] == ' ' || source[at] == '\t'))
        at++;
    return at - start;
}

/* Takes up to `most` digits of the run at `*at`, and returns how many. */
static size_t gather(const uint8_t *source, size_t size, size_t *at, uint8_t *digits, size_t most)
{
    const uint8_t *classes = character_classes();
    size_t count = 0, here = *at;
    for (size_t wrap = 1; wrap; here += wrap) {
        size_t end = here + MIN(size - here, most - count);
        for (uint8_t class; here < end && (class = classes[source[here]]) & DIGIT; here++)
            digits[count++] = class & (DIGIT - 1);
        wrap = here < size ? wrap_length(source, size, here) : 0;
    }
    *at = here;
    return count;
}

static uint8_t byte_at(const uint8_t *digits, size_t index)
{
    const uint8_t *pair = digits + index + index / 3;
    return (uint8_t)((pair[0] << 6 | pair[1]) >> (4 - 2 * (index % 3)));
}

static bool is_text(uint8_t byte)
{
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

/* The top bits of a group's three bytes, which ASCII does not set. */
static bool is_ascii_group(const uint8_t *group)
{
    return !((group[0] & 0x20) | (group[1] & 0x08) | (group[2] & 0x02));
}

/* `origin` says where `digits` start. */
static void add_pieces(const uint8_t *digits, size_t count, struct base64_piece origin,
                       struct base64_text *found)
{
    size_t size = count * 3 / 4;
    for (size_t probe = 0, end = 0; probe + 3 <= size; probe += PROBE_STEP) {
        if (probe < end || !is_ascii_group(digits + probe / 3 * 4))
            continue;
        for (end = probe; end < size && is_text(byte_at(digits, end));)
            end++;
        if (end < probe + 3)
            continue;
        size_t start = probe;
        while (start && is_text(byte_at(digits, start - 1)))
            start--;
        if (end - start < SHORTEST_TEXT)
            continue;
        *VECTOR_ADD(&found->pieces) =
            (struct base64_piece){ found->text.size, origin.run, origin.digit + start * 4 / 3 };
        char *text = buffer_reserve(&found->text, end - start + 1);
        for (size_t i = start; i < end; i++)
            *text++ = (char)byte_at(digits, i);
        *text = '\n';
        buffer_commit(&found->text, end - start + 1);
    }
}

void base64_text_find(const char *source, size_t size, struct base64_text *found)
{
    const uint8_t *bytes = (const uint8_t *)source;
    AUTO_FREE uint8_t *digits = xrealloc(NULL, size + 1, 1);
    for (size_t at = 0; (at = next_run(bytes, size, at)) < size;) {
        size_t run = at, count = gather(bytes, size, &at, digits, size);
        /* Any word may stand right before the base64, so it can start at any of four digits. */
        for (size_t skipped = 0; skipped < 4 && count >= SHORTEST_RUN + skipped; skipped++)
            add_pieces(digits + skipped, count - skipped, (struct base64_piece){ 0, run, skipped },
                       found);
    }
}

size_t base64_text_origin(const struct base64_text *found, const char *source, size_t size,
                          size_t offset)
{
    size_t index = found->pieces.count - 1;
    while (found->pieces.items[index].start > offset)
        index--;
    const struct base64_piece *piece = &found->pieces.items[index];
    size_t at = piece->run, count = piece->digit + (offset - piece->start) * 4 / 3;
    AUTO_FREE uint8_t *digits = xrealloc(NULL, count + 1, 1);
    gather((const uint8_t *)source, size, &at, digits, count);
    return at;
}

void base64_text_free(struct base64_text *found)
{
    buffer_free(&found->text);
    free(found->pieces.items);
}
