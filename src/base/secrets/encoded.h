/* Finds the text that UTF-16 and base64 hide from the rules. A job chooses how it encodes a stolen
 * credential and need not declare that, so every reading is scanned and none is picked. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Bit 0 if ASCII in UTF-16 has its characters at even offsets somewhere, and bit 1 for odd ones.
 * That covers both byte orders, and text at any place in a binary file. */
unsigned utf16_parities(const char *text, size_t size);
/* What stands for any other character in narrowed text. */
#define NOT_ASCII '\x80'
/* One byte for each unit: byte `i` of `out` stands for offset 2 * i + parity. */
void utf16_narrow(const char *text, size_t size, unsigned parity, struct buffer *out);

struct base64_piece {
    size_t start; /* in the decoded text */
    size_t run;   /* where its base64 starts in the source */
    size_t digit; /* how many digits of that come before the piece */
};

/* Each stretch of text that base64 in a source holds, at any alignment, on a line of its own. */
struct base64_text {
    struct buffer text;
    VECTOR(struct base64_piece) pieces;
};

#define AUTO_BASE64_TEXT __attribute__((cleanup(base64_text_free)))

void base64_text_find(const char *source, size_t size, struct base64_text *found);
/* The offset in the source that an offset in the decoded text comes from. */
size_t base64_text_origin(const struct base64_text *found, const char *source, size_t size,
                          size_t offset);
void base64_text_free(struct base64_text *found);
