/* A profile that is written line by line, and is at every step one that cordon accepts here. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum section {
    SECTION_TOP,
    SECTION_INPUTS,
    SECTION_MOUNTS,
    SECTION_ENV,
    SECTION_NETWORK,
    SECTION_LIMITS,
    SECTION_WAIVE,
    SECTION_COUNT,
};

struct outline {
    struct buffer sections[SECTION_COUNT];
    size_t tries;
};

/* Adds a line of YAML, unless the profile would then be refused; the error says why. */
int outline_try(struct outline *outline, enum section section, const char *line, struct error *err);
void outline_write(const struct outline *outline, struct buffer *out);
void outline_free(struct outline *outline);

/* Any text as a YAML string, or as the rest of a comment's line. The caller frees. */
RETURNS_MEMORY char *outline_quote(const char *text);
RETURNS_MEMORY char *outline_comment(const char *text);
