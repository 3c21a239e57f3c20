/* The two readings of a page. The survey takes every `<` for the start of a tag, wherever it
 * stands, so it finds whatever any browser could, in linear time and with no tree. The tree then
 * tells whether that is only text, as in a comment. */
#pragma once

#include "helpers/inspect/markup.h"

#define MOST_SUSPECTS 256

struct suspect {
    struct danger danger;
    const char *place;
    bool is_text;
};

struct survey {
    VECTOR(struct suspect) suspects; /* the caller frees them */
    /* Whether it has elements whose content browsers and gumbo may read differently. */
    bool ambiguous;
    size_t tags, most_attributes;
    const char *obstacle; /* why it is incomplete, or NULL */
};

struct survey html_survey(struct inspection *inspection, const char *page, size_t size);
/* Marks the suspects that prove to be text. */
void html_excuse(const char *page, size_t size, struct survey *survey);
/* An attribute's value with its character references resolved. The caller frees. */
RETURNS_MEMORY char *html_resolve(const char *value, size_t size);
