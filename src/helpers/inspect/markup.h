/* The rules for elements, which HTML, XHTML and SVG share. */
#pragma once

#include "helpers/inspect/inspect.h"

/* Names have no prefix of a namespace, and values no character references. */
struct element {
    const char *name;
    const char *const *attributes; /* name, value, name, value, NULL */
};

/* "<img> with a remote load in src"; empty for what is harmless. */
struct danger {
    char text[128];
};

/* A local name: what follows the last colon, or the line end that expat is told to put there. */
const char *local_name(const char *name);
/* The first attribute of that local name, or "". */
const char *element_value(const struct element *element, const char *name);
struct danger element_danger(const struct element *element);
struct danger style_danger(const char *css, size_t size);

/* Judges a page, which may be part of another file. It has a NUL after it. */
void inspect_html_text(struct inspection *inspection, const char *page, size_t size);

/* The endings of files that open as HTML. */
extern const char page_names[];

/* Judges the HTML and the links of a notebook's Markdown. Its code does not count, and is
 * overwritten in `text`, which has a NUL after it. */
void inspect_markdown(struct inspection *inspection, char *text, size_t size);
