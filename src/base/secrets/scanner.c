#include "base/secrets/scanner.h"

#include <string.h>
#include <sys/param.h>

#include "base/secrets/encoded.h"
#include "base/secrets/secrets.h"
#include "base/secrets/spans.h"

/* Windows lie at fixed places in the stream, so how it is cut changes nothing. A window's edge can
 * make a harmless word look like a credential, so each leaves its margins to its neighbours. The
 * margins are longer than what any rule looks at, in any encoding. */
#define WINDOW ((size_t)256 << 10)
#define MARGIN ((size_t)4 << 10)
#define STRIDE (WINDOW - 2 * MARGIN)

struct secret_scanner {
    const char *path;
    struct buffer window;
    bool has_moved;
    const char *wide_newline; /* its two bytes, if the stream has a UTF-16 byte order mark */
    uint64_t lines_before;
    struct secret_sighting seen;
    secret_filter *ignores; /* or NULL */
    void *context;
};

/* A text to scan, and the part of it that a credential must touch to count. */
struct view {
    const char *text;
    size_t size, from, to;
    const struct secret_scanner *scanner;
};

struct hit {
    const char *kind, *encoding;
    size_t offset;
};

struct secret_scanner *secret_scanner_new(const char *path)
{
    struct secret_scanner *scanner = xcalloc(1, sizeof(*scanner));
    scanner->path = path;
    return scanner;
}

void secret_scanner_ignore(struct secret_scanner *scanner, secret_filter *ignores, void *context)
{
    scanner->ignores = ignores;
    scanner->context = context;
}

static bool counts(struct view view, const char *text, const struct secret_span *span)
{
    return !view.scanner->ignores ||
           !view.scanner->ignores(view.scanner->context, text + span->start,
                                  span->end - span->start);
}

static struct hit earlier(struct hit first, struct hit second)
{
    return second.kind && (!first.kind || second.offset < first.offset) ? second : first;
}

static struct hit find_plain(struct view view)
{
    struct secret_spans spans = secret_spans_find(view.text, view.size);
    struct hit hit = { 0 };
    VECTOR_EACH (span, &spans.found)
        if (span->end > view.from && span->start < view.to && counts(view, view.text, span))
            hit = earlier(hit, (struct hit){ span->rule->kind, NULL, span->start });
    free(spans.found.items);
    return hit;
}

static struct hit find_in_base64(struct view view)
{
    AUTO_BASE64_TEXT struct base64_text decoded = { 0 };
    struct hit hit = { 0 };
    base64_text_find(view.text, view.size, &decoded);
    if (!decoded.text.size)
        return hit;
    struct secret_spans spans = secret_spans_find(decoded.text.data, decoded.text.size);
    VECTOR_EACH (span, &spans.found) {
        size_t start = base64_text_origin(&decoded, view.text, view.size, span->start);
        if (start + (span->end - span->start) * 2 > view.from && start < view.to &&
            counts(view, decoded.text.data, span)) {
            hit = (struct hit){ span->rule->kind, "base64", start };
            break;
        }
    }
    free(spans.found.items);
    return hit;
}

static struct hit find_in_bytes(struct view view)
{
    return earlier(find_plain(view), find_in_base64(view));
}

static struct hit find_in_utf16(struct view view, unsigned parity)
{
    AUTO_BUFFER struct buffer narrow = { 0 };
    utf16_narrow(view.text, view.size, parity, &narrow);
    struct hit hit = find_in_bytes(
        (struct view){ narrow.data, narrow.size, view.from / 2, (view.to + 1) / 2, view.scanner });
    return (struct hit){ hit.kind, hit.encoding ? hit.encoding : "UTF-16",
                         2 * hit.offset + parity };
}

static struct hit find(struct view view)
{
    /* Bombs and sparse files are mostly one byte over and over. */
    if (!view.size || memcmp(view.text, view.text + 1, view.size - 1) == 0)
        return (struct hit){ 0 };
    struct hit hit = find_in_bytes(view);
    unsigned parities = utf16_parities(view.text, view.size);
    for (unsigned parity = 0; parity < 2; parity++)
        if (parities & 1U << parity)
            hit = earlier(hit, find_in_utf16(view, parity));
    return hit;
}

/* The compiler turns a loop of a fixed length into vector instructions. */
static uint64_t count_newlines(const char *text, size_t size)
{
    uint64_t count = 0;
    size_t at = 0;
    for (; at + 128 <= size; at += 128) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < 128; i++)
            in_block += text[at + i] == '\n';
        count += in_block;
    }
    for (; at < size; at++)
        count += text[at] == '\n';
    return count;
}

static uint64_t lines_up_to(const struct secret_scanner *scanner, size_t end)
{
    const char *text = scanner->window.data;
    if (!scanner->wide_newline)
        return scanner->lines_before + count_newlines(text, end);
    uint64_t count = scanner->lines_before;
    for (size_t at = 0; at + 2 <= end; at += 2)
        count += memcmp(text + at, scanner->wide_newline, 2) == 0;
    return count;
}

static void note_byte_order(struct secret_scanner *scanner, struct view start)
{
    if (start.size >= 2 && memcmp(start.text, "\xff\xfe", 2) == 0)
        scanner->wide_newline = "\n\0";
    if (start.size >= 2 && memcmp(start.text, "\xfe\xff", 2) == 0)
        scanner->wide_newline = "\0\n";
}

static void scan_window(struct secret_scanner *scanner, bool is_last)
{
    size_t size = scanner->window.size;
    struct view view = { buffer_text(&scanner->window), size, scanner->has_moved ? MARGIN : 0,
                         is_last ? size : size - MARGIN, scanner };
    if (!scanner->has_moved)
        note_byte_order(scanner, view);
    struct hit hit = find(view);
    if (!hit.kind && !scanner->has_moved)
        hit = (struct hit){ secret_file_proven(scanner->path, view.text,
                                               MIN(size, SECRET_FILE_HEAD)) };
    if (hit.kind)
        scanner->seen = (struct secret_sighting){ hit.kind, hit.encoding,
                                                  lines_up_to(scanner, hit.offset) + 1 };
}

void secret_scanner_add(struct secret_scanner *scanner, const char *data, size_t size)
{
    while (size && !scanner->seen.kind) {
        size_t part = MIN(size, WINDOW - scanner->window.size);
        buffer_add(&scanner->window, data, part);
        data += part;
        size -= part;
        if (scanner->window.size < WINDOW)
            return;
        scan_window(scanner, false);
        scanner->lines_before = lines_up_to(scanner, STRIDE);
        scanner->has_moved = true;
        buffer_drop(&scanner->window, STRIDE);
    }
}

struct secret_sighting secret_scanner_finish(struct secret_scanner *scanner)
{
    if (!scanner->seen.kind)
        scan_window(scanner, true);
    struct secret_sighting seen = scanner->seen;
    buffer_free(&scanner->window);
    free(scanner);
    return seen;
}
