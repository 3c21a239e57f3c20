/* Telling a credential from what merely stands where one could. Texts need no NUL at their end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a name says about its value. */
enum name_hint {
    HINT_NONE,
    HINT_KEY,      /* CACHE_KEY: only a random value is a credential */
    HINT_TOKEN,    /* API_KEY, GITHUB_TOKEN */
    HINT_PASSWORD, /* DB_PASSWORD: people choose these, so any value may be one */
};

enum name_hint judge_name(const char *name, size_t size);
/* Whether the value stands in for a credential: <token>, ${KEY}, changeme, a path, a switch. */
bool is_placeholder(const char *value, size_t size);
/* Whether it has a run such as xxxxxxxx, as a token in a manual does. */
bool has_filler(const char *value, size_t size);
/* Whether letters, capitals and digits alternate as they do in generated text and not in names. */
bool looks_random(const char *value, size_t size);
bool has_letter_and_digit(const char *value, size_t size);
/* Whether the whole value of a variable or a flag with such a name is a credential. */
bool judge_setting(enum name_hint hint, const char *value, size_t size);
