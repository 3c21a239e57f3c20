/* Filters a job's output on its way to a terminal or a log. Only sequences on a list pass, so none
 * writes the clipboard, sets the title, or makes the terminal answer. What comes out is UTF-8. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum filter_mode {
    FILTER_PLAIN,    /* text, newlines and tabs */
    FILTER_TERMINAL, /* and what draws: colours, cursor movement, the alternate screen */
};

#define FILTER_LONGEST_SEQUENCE 96

/* Set `mode` and zero the rest. */
struct terminal_filter {
    enum filter_mode mode;
    enum {
        IN_TEXT,
        IN_CHARACTER,
        IN_ESCAPE,
        IN_SEQUENCE,
        IN_STRING
    } state;
    char held[FILTER_LONGEST_SEQUENCE];
    size_t held_size; /* goes on counting past what fits */
    bool after_return;
    unsigned changed_modes; /* a bit for each private mode that differs from its default */
    bool styled, scrolls_region, drawing_lines, keypad;
};

/* Input may be cut anywhere. */
void terminal_filter_add(struct terminal_filter *filter, const char *data, size_t size,
                         struct buffer *out);
/* Drops an unfinished sequence, and undoes the modes that the job left on. */
void terminal_filter_finish(struct terminal_filter *filter, struct buffer *out);
