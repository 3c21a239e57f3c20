/* Lists of words, as the rules of the formats spell them: "one two three". Case is ignored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool is_word(const char *text, const char *word);
bool begins_with(const char *text, const char *start);
/* Whether the list has `word`. An entry that ends in `*` stands for all that start like it. */
bool listed(const char *list, const char *word);
/* Whether any word of the list occurs in these bytes, in exactly that case. */
bool mentions(const char *text, size_t size, const char *list);
