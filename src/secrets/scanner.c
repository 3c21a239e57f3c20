#include "secrets/scanner.h"

#include <string.h>

#include "secrets/secrets.h"

/* Longer than any token, so that one cut between two windows is whole in the second. */
#define OVERLAP 8192
#define WINDOW ((size_t)256 << 10)

struct secret_scanner {
    struct buffer window;
    uint64_t lines_before;
    struct secret_sighting seen;
};

struct secret_scanner *secret_scanner_new(const char *path)
{
    (void)path;
    return xcalloc(1, sizeof(struct secret_scanner));
}

static uint64_t count_lines(const char *text, size_t size)
{
    uint64_t count = 0;
    for (const char *at = text; (at = memchr(at, '\n', size - (size_t)(at - text))); at++)
        count++;
    return count;
}

static void scan(struct secret_scanner *scanner)
{
    size_t offset;
    const char *text = buffer_text(&scanner->window);
    scanner->seen.kind = secret_locate(text, scanner->window.size, &offset);
    if (scanner->seen.kind)
        scanner->seen.line = scanner->lines_before + count_lines(text, offset) + 1;
}

void secret_scanner_add(struct secret_scanner *scanner, const char *data, size_t size)
{
    if (scanner->seen.kind)
        return;
    buffer_add(&scanner->window, data, size);
    if (scanner->window.size < WINDOW)
        return;
    scan(scanner);
    scanner->lines_before += count_lines(scanner->window.data, scanner->window.size - OVERLAP);
    buffer_drop(&scanner->window, scanner->window.size - OVERLAP);
}

struct secret_sighting secret_scanner_finish(struct secret_scanner *scanner)
{
    if (!scanner->seen.kind)
        scan(scanner);
    struct secret_sighting seen = scanner->seen;
    buffer_free(&scanner->window);
    free(scanner);
    return seen;
}
