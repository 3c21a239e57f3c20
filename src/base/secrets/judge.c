#include "base/secrets/judge.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define LONGEST_NAME 96
#define FILLER_RUN 8

#define ENDING(text) text, sizeof(text) - 1

/* The first ending that fits decides. Names are compared in small letters, words joined by _.
 * In a text, a name is judged only if HINT or KEY_HINT of rules.c ends it. */
static const struct {
    const char *ending;
    size_t length;
    enum name_hint hint;
} name_endings[] = {
    { ENDING("_page_token"), HINT_NONE },
    { ENDING("_public_key_token"), HINT_NONE },
    { ENDING("_next_token"), HINT_NONE },
    { ENDING("_public_key"), HINT_NONE },
    { ENDING("_pub_key"), HINT_NONE },
    { ENDING("_publishable_key"), HINT_NONE },
    { ENDING("_gpg_key"), HINT_NONE },
    { ENDING("_cache_key"), HINT_NONE },
    { ENDING("_idempotency_key"), HINT_NONE },
    { ENDING("password"), HINT_PASSWORD },
    { ENDING("passwd"), HINT_PASSWORD },
    { ENDING("passphrase"), HINT_PASSWORD },
    { ENDING("_db_pass"), HINT_PASSWORD },
    { ENDING("_sshpass"), HINT_PASSWORD },
    { ENDING("_mysql_pwd"), HINT_PASSWORD },
    { ENDING("_pass"), HINT_TOKEN },
    { ENDING("_pwd"), HINT_TOKEN },
    { ENDING("secret"), HINT_TOKEN },
    { ENDING("_token"), HINT_TOKEN },
    { ENDING("authtoken"), HINT_TOKEN },
    { ENDING("accesstoken"), HINT_TOKEN },
    { ENDING("apikey"), HINT_TOKEN },
    { ENDING("_api_key"), HINT_TOKEN },
    { ENDING("_access_key"), HINT_TOKEN },
    { ENDING("_secret_key"), HINT_TOKEN },
    { ENDING("_secret_key_base"), HINT_TOKEN },
    { ENDING("_private_key"), HINT_TOKEN },
    { ENDING("_signing_key"), HINT_TOKEN },
    { ENDING("_encryption_key"), HINT_TOKEN },
    { ENDING("_master_key"), HINT_TOKEN },
    { ENDING("_auth_key"), HINT_TOKEN },
    { ENDING("_credential"), HINT_KEY },
    { ENDING("_credentials"), HINT_KEY },
    { ENDING("_auth"), HINT_KEY },
    { ENDING("_pat"), HINT_KEY },
    { ENDING("_key"), HINT_KEY },
};

static const char *const switches[] = {
    "true",    "false",    "yes",  "no",    "on",     "off",      "none",     "null",
    "nil",     "unset",    "auto", "test",  "empty",  "enabled",  "disabled", "undefined",
    "default", "required", "pass", "pwd",   "passwd", "password", "secret",   "token",
    "string",  "optional", "todo", "stdin", "prompt", "unused",
};

static const char *const placeholder_parts[] = {
    "changeme", "change_me", "change-me", "placeholder", "redacted",   "dummy", "your_",
    "your-",    "_here",     "-here",     "replace",     "not-needed", "xxxx",  "****",
    "...",      "${",        "$(",        "{{",          "%s",         "%(",    "[masked",
};

/* "_api_key" for apiKey, API-KEY and --api_key. Of a long name, only the end is kept. */
static size_t spell_plainly(const char *name, size_t size, char *plain)
{
    size_t length = 0;
    plain[length++] = '_';
    for (size_t i = size > LONGEST_NAME ? size - LONGEST_NAME : 0; i < size; i++) {
        unsigned char character = (unsigned char)name[i];
        if (i && isupper(character) && islower((unsigned char)name[i - 1]))
            plain[length++] = '_';
        plain[length++] = (char)(isalnum(character) ? tolower(character) : '_');
    }
    /* TOKEN_2 is a token as well. */
    while (length && !isalpha((unsigned char)plain[length - 1]))
        length--;
    return length;
}

enum name_hint judge_name(const char *name, size_t size)
{
    char plain[2 * LONGEST_NAME + 1];
    size_t length = spell_plainly(name, size, plain);
    for (size_t i = 0; i < ARRAY_LEN(name_endings); i++) {
        const char *ending = name_endings[i].ending;
        size_t part = name_endings[i].length;
        if (part <= length && plain[length - part] == *ending &&
            !memcmp(plain + length - part, ending, part))
            return name_endings[i].hint;
    }
    return HINT_NONE;
}

static bool has_part(const char *value, size_t size, const char *part)
{
    size_t length = strlen(part);
    for (size_t at = 0; at + length <= size; at++)
        if (tolower((unsigned char)value[at]) == *part && !strncasecmp(value + at, part, length))
            return true;
    return false;
}

static size_t count_of(const char *value, size_t size, int (*is_wanted)(int))
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += is_wanted((unsigned char)value[i]) != 0;
    return count;
}

bool has_letter_and_digit(const char *value, size_t size)
{
    return count_of(value, size, isalpha) && count_of(value, size, isdigit);
}

bool looks_random(const char *value, size_t size)
{
    size_t changes = 0;
    for (size_t i = 1; i < size; i++) {
        unsigned char before = (unsigned char)value[i - 1], here = (unsigned char)value[i];
        if (isalnum(before) && isalnum(here))
            changes += !isdigit(before) != !isdigit(here) || (islower(before) && isupper(here));
    }
    /* Names rarely have many digits, so with those less alternation will do. */
    if (size >= 20 && count_of(value, size, isdigit) >= 4 && changes * 8 >= size)
        return true;
    return changes * 4 >= size && (has_letter_and_digit(value, size) || size >= 24);
}

bool has_filler(const char *value, size_t size)
{
    for (size_t i = 1, run = 1; i < size; i++) {
        run = value[i] == value[i - 1] ? run + 1 : 1;
        if (run == FILLER_RUN && tolower((unsigned char)value[i]) == 'x')
            return true;
    }
    return false;
}

/* Base64 starts with a slash now and then, but it has many capitals, and paths have few. */
static bool is_path(const char *value, size_t size)
{
    if (size >= 2 && (*value == '.' || *value == '~') && (value[1] == '/' || value[1] == '.'))
        return true;
    return *value == '/' && (size < 20 || count_of(value, size, isupper) * 5 < size);
}

static bool is_reference(const char *value, size_t size)
{
    char first = *value, last = value[size - 1];
    if (first == '$')
        return size == 1 || !looks_random(value, size);
    return (first == '<' && last == '>') || (first == '[' && last == ']') ||
           (first == '{' && last == '}') || (strchr("%@", first) && last == first);
}

bool is_placeholder(const char *value, size_t size)
{
    if (!size || !count_of(value, size, isalnum) || is_path(value, size) ||
        is_reference(value, size) || memmem(value, size, "://", 3))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        if (strlen(switches[i]) == size && strncasecmp(value, switches[i], size) == 0)
            return true;
    for (size_t i = 0; i < ARRAY_LEN(placeholder_parts); i++)
        if (has_part(value, size, placeholder_parts[i]))
            return true;
    return false;
}

bool judge_setting(enum name_hint hint, const char *value, size_t size)
{
    if (hint == HINT_NONE || is_placeholder(value, size))
        return false;
    if (hint == HINT_PASSWORD)
        return size >= 4;
    if (hint == HINT_TOKEN)
        return size >= (count_of(value, size, isdigit) == size ? 12 : 6);
    return size >= 20 && looks_random(value, size);
}
