/* Secrets that people and agents paste into notes, which the output gate's rules leave alone:
 * session cookies, wallet keys, and a password in a sentence. */
#pragma once

#include <stddef.h>

/* The kind of one that the text holds, and where it is; or NULL. */
const char *cue_locate(const char *text, size_t size, size_t *offset);
