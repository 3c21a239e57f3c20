/* The files in which clients keep their settings. Each is read into one flat JSON object of texts,
 * where a later value replaces an earlier one. What is missing or not understood adds nothing. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "helpers/registry/url.h"

/* The value of the key that `format` spells, which `settings` owns; NULL if missing or empty. */
const char *setting(const json_t *settings, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends a file. As for a client that was asked from /, a relative path starts there. */
void settings_file(const char *path, struct buffer *text);
/* $VARIABLE, or else `name` in the caller's home. The caller frees. */
RETURNS_MEMORY char *settings_place(const char *variable, const char *name);

/* KEY=VALUE lines, with ${VARIABLE} replaced. */
void settings_read_npmrc(const char *text, json_t *settings);
/* The strings of a TOML file, by their dotted keys. */
void settings_read_toml(const char *text, json_t *settings);

/* Gives a URL that has no login the one from a netrc file, or from apt's dialect of it. */
void netrc_log_in(const char *text, struct url *url);
/* The same from the caller's own file. */
void netrc_log_in_as_caller(struct url *url);
