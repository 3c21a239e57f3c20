/* Spotting credentials. Nothing here returns, keeps or reports a credential's value. A text that
 * cannot be searched counts as one credential, whose kind says so. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The kind of the first credential in the text, such as "GitHub token", or NULL. */
const char *secret_find(const char *text, size_t size);
/* The same, and where it starts. */
const char *secret_locate(const char *text, size_t size, size_t *offset);
/* The same for a variable, where the name counts too: DB_PASSWORD=hunter2 is one. */
const char *secret_in_variable(const char *name, const char *value);
/* A copy in which each credential is "[masked: KIND]". The caller frees. */
RETURNS_MEMORY char *secret_mask(const char *text);
/* The same as a JSON string, or null for NULL. */
struct json_t *secret_mask_json(const char *text);
/* The same for a command line, where the word after --password or --token is one too. */
void secret_mask_words(const struct strings *words, struct strings *masked);

/* Masks a stream, wherever it is cut. It holds back a bounded end of what it is given. Once a part
 * cannot be searched, one mask stands for all the rest. */
struct secret_masker;
RETURNS_MEMORY struct secret_masker *secret_masker_new(void);
void secret_masker_add(struct secret_masker *masker, const char *data, size_t size,
                       struct buffer *out);
/* Writes out what was held back, and frees the masker. */
void secret_masker_finish(struct secret_masker *masker, struct buffer *out);

/* The most of a file's start that secret_file_kind() needs. */
#define SECRET_FILE_HEAD 65536
/* What kind of credential file this is, such as "private key", or NULL. `path` is relative. It is
 * called for every file of an input, so it is quick for ordinary ones. */
const char *secret_file_kind(const char *path, const char *head, size_t head_size);
/* The same, but a file that only tends to hold a credential, such as .env, must show one. */
const char *secret_file_proven(const char *path, const char *head, size_t head_size);
/* The same for a file that counts by its name alone, whatever is in it. */
const char *secret_file_named(const char *path);
/* Whether a file of this name can be a credential file for its name, in some folder or with some
 * content. Any other is one only if it is a private key, and those lie between these sizes. */
bool secret_file_name_suspect(const char *name);
#define SECRET_SMALLEST_KEY_FILE 27
#define SECRET_LARGEST_KEY_FILE 16384
/* Whether a file starts as such a key does. Any thread may call it. */
bool secret_file_may_be_key(const char *head, size_t size);
