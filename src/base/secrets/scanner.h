/* Looks for a credential in a stream of any size, however it is cut: as text, in UTF-16, and under
 * one layer of base64. Nothing in the stream can switch a rule off. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct secret_sighting {
    const char *kind;     /* NULL if there is none */
    const char *encoding; /* NULL, "UTF-16" or "base64" */
    uint64_t line;
};

struct secret_scanner;

/* `path` must outlive the scanner. It can only add a finding: some files are credentials whole. */
RETURNS_MEMORY struct secret_scanner *secret_scanner_new(const char *path);
/* Credentials for which `ignores` is true do not count. It sees each one's value. */
typedef bool secret_filter(void *context, const char *value, size_t size);
void secret_scanner_ignore(struct secret_scanner *scanner, secret_filter *ignores, void *context);
void secret_scanner_add(struct secret_scanner *scanner, const char *data, size_t size);
/* The first credential. Frees the scanner. */
struct secret_sighting secret_scanner_finish(struct secret_scanner *scanner);
