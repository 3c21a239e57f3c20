/* The two readings of a page. The survey takes every `<` for the start of a tag, wherever it
 * stands, so it finds whatever any browser could, in linear time and with no tree. The tree then
 * tells whether that is only text, as in a comment. */
#pragma once

#include "gate/inspect/markup.h"

struct sighting {
    struct danger danger;
    size_t offset;
};

struct survey {
    struct sighting first;
    /* Whether it has elements whose content browsers and gumbo may read differently. */
    bool ambiguous;
    size_t tags, most_attributes;
    const char *obstacle; /* why it is incomplete, or NULL */
};

struct survey html_survey(struct inspection *inspection, const char *page, size_t size);
/* The first active element, or else `suspect` unless it proves to be text. */
struct sighting html_tree_search(const char *page, size_t size, struct sighting suspect);
/* An attribute's value with its character references resolved. The caller frees. */
RETURNS_MEMORY char *html_resolve(const char *value, size_t size);
