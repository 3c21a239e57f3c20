/* Showing untrusted bytes as text. Callers own the strings that are returned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* The length of the character at `text`: 0 if it is invalid, -1 if it is cut short. */
int utf8_decode(const char *text, size_t size, uint32_t *character);
bool utf8_valid(const char *text, size_t size);
/* Whether a character is a control, or reorders or breaks the text around it. */
bool character_hides(uint32_t character);

/* Makes text safe to print on one line. Invalid bytes, and characters for which character_hides()
 * is true, are spelled \xNN or \uNNNN. */
RETURNS_MEMORY char *text_escape(const char *text);
/* One word for a POSIX shell, quoted only if it needs it. */
RETURNS_MEMORY char *shell_quote(const char *text);
/* "a, b, c and 7 more" */
RETURNS_MEMORY char *text_few_of(const struct strings *names);
/* Edits between two words, for suggesting a spelling. Swapping two neighbours counts as one. */
size_t spelling_distance(const char *first, const char *second);

static inline bool char_in(char character, const char *set)
{
    return character && strchr(set, character);
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
