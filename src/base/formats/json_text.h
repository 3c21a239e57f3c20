/* Writing JSON that holds anybody's bytes. Callers own what is returned. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"

/* A string in which each invalid byte is U+FFFD. json_text(NULL) is null. */
json_t *json_text(const char *text);
json_t *json_text_sized(const char *text, size_t size);
json_t *json_texts(const struct strings *texts);
/* Sets `key` to the text, and if that is not UTF-8, `key`_base64 to the exact bytes. */
void json_set_bytes(json_t *object, const char *key, const char *data, size_t size);
/* Appends the value as one line of ASCII, which is safe on a terminal too. */
void json_write_line(const json_t *value, struct buffer *out);
/* The same for somebody else's data: a real number keeps every digit, not twelve. */
void json_write_exact_line(const json_t *value, struct buffer *out);
/* Whether a stranger's text is safe to parse. A parsed value takes a hundred times the bytes of
 * "{},", and each level takes stack when it is read or written. */
#define JSON_DEEPEST 128
bool json_is_bounded(const char *text, size_t size, size_t most_values);

/* The string under `key`, or NULL. `object` may be NULL, or anything else. */
const char *json_field(const json_t *object, const char *key);
const char *json_field_or(const json_t *object, const char *key, const char *otherwise);
/* The integer under `key`, or 0. */
json_int_t json_count(const json_t *object, const char *key);
bool json_field_is(const json_t *object, const char *key, const char *text);
/* Appends the strings of the array under `key`, and skips whatever else it holds. */
void json_add_texts(const json_t *object, const char *key, struct strings *texts);

/* One of cordon's own files. NULL if it cannot be read or parsed. */
json_t *json_read_file(int dir_fd, const char *path);
/* Private, and on the disk whole or not at all. Writers of one name must take turns. `dir_fd` is
 * open for reading. -1 with errno set on failure. */
int json_write_file(int dir_fd, const char *name, const json_t *value);
