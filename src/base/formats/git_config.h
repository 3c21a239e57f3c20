/* git's settings files, read as git reads them. No side effects. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct git_entry {
    char *name;  /* "section.key" or "section.Subsection.key" */
    char *value; /* NULL for a key that stands alone, which means true */
};

struct git_config {
    struct git_entry *items; /* in the file's order */
    size_t count, capacity;
};

#define AUTO_GIT_CONFIG __attribute__((cleanup(git_config_free)))

/* False for what git refuses, and for a NUL, a name of over 1,000 bytes or more than 20,000
 * settings. `config` then has those before that place. */
bool git_config_parse(const char *text, size_t size, struct git_config *config);
void git_config_free(struct git_config *config);
