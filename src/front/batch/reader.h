/* Cuts a stream into lines, as editors save it: UTF-8 or UTF-16, with any line ends. It holds one
 * line at a time, and gives each as soon as it has ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/formats/encoding.h"

/* In bytes, as saved. */
#define LINE_MOST ((size_t)16 << 20)

struct batch_line {
    uint64_t number;   /* from 1; blank lines count */
    const char *text;  /* UTF-8 without NULs; it holds until the next line_reader_next() */
    size_t size;       /* 0 if there is a fault */
    const char *fault; /* why it cannot be read; or NULL */
};

/* A zeroed one is at the start of a stream. */
struct line_reader {
    uint64_t passed; /* lines that have ended */
    bool ended;      /* set this when no more will be added */
    struct buffer raw, text;
    size_t start, scanned; /* in `raw` */
    enum encoding encoding;
    bool has_encoding, after_return, skipping;
};

void line_reader_add(struct line_reader *reader, const char *data, size_t size);
/* The next that is not blank. False if there is none, or none yet. */
bool line_reader_next(struct line_reader *reader, struct batch_line *line);
void line_reader_free(struct line_reader *reader);
