/* Filters a job's output on its way to a terminal or a log. Only sequences on a list pass, so none
 * writes the clipboard, sets the title, or makes the terminal answer. What comes out is UTF-8.
 * The queries that programs wait on are answered here instead. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/formats/screen.h"

enum filter_mode {
    FILTER_PLAIN,    /* text, newlines and tabs */
    FILTER_TERMINAL, /* and what draws: colours, cursor movement, the alternate screen */
};

#define FILTER_LONGEST_SEQUENCE 96
/* No answer is added while this much is unread. */
#define FILTER_MOST_ANSWERS 4096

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
    bool styled, scrolls_region, drawing_lines, keypad, inserts;
    bool second_set_draws, shifted; /* to that set of characters */
    struct screen screen;
    struct buffer *answers; /* the job's input; or NULL. With it, set the screen's size. */
};

/* Input may be cut anywhere. */
void terminal_filter_add(struct terminal_filter *filter, const char *data, size_t size,
                         struct buffer *out);
/* Puts a fresh terminal into the modes that the job has set. */
void terminal_filter_resume(const struct terminal_filter *filter, struct buffer *out);
/* Drops an unfinished sequence, and undoes the modes that the job left on. */
void terminal_filter_finish(struct terminal_filter *filter, struct buffer *out);
