/* Looks for secrets in an input before anything reads or quotes it. */
#pragma once

#include "base/formats/tree.h"

/* An input with more text than this, aliases counted, is not walked here; do not accept it. */
#define SCREEN_MOST_TEXT (4 << 20)

struct sighting {
    const char *kind; /* NULL if there is none */
    unsigned line;    /* 0 if it is spread over the input */
};

/* `tree` may be what a failed parse left. Comments, keys and escaped text count too. */
struct sighting screen_tree(const struct tree *tree);
/* For bytes that could not be decoded. */
struct sighting screen_bytes(const char *data, size_t size);

/* cues.c finds secrets that are pasted into notes, which the output gate's rules leave alone:
 * session cookies, wallet keys, a password in a sentence. Gives the kind and its place, or NULL. */
const char *cue_locate(const char *text, size_t size, size_t *offset);
