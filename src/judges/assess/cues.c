#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/secrets/judge.h"
#include "base/text.h"
#include "judges/assess/screen.h"

#define SESSION "session secret"
#define KEY "private key"
#define LONGEST_REACH 300
#define SHORTEST_RANDOM 16
#define SHORTEST_CHOSEN 6
#define SHORTEST_EXTENDED_KEY 100

/* A cue, and how many of the words after it may be the secret. A space in a cue also stands for _,
 * for - and for nothing. */
static const struct cue {
    const char *text, *kind;
    unsigned words;
    bool chosen; /* by a person, so it need not look random */
} cues[] = {
    { "cookie", SESSION, 8 },
    { "session id", SESSION, 2 },
    { "session key", SESSION, 2 },
    { "session token", SESSION, 2 },
    { "session secret", SESSION, 2 },
    { "session=", SESSION, 1 },
    { "sessid", SESSION, 1 },
    { "sid=", SESSION, 1 },
    { "private key", KEY, 2 },
    { "priv key", KEY, 2 },
    { "secret key", KEY, 2 },
    { "api key", "credential", 2 },
    { "token is", "credential", 1 },
    { "token was", "credential", 1 },
    { "password is", "password", 1, true },
    { "password was", "password", 1, true },
    { "password:", "password", 1, true },
    { "password=", "password", 1, true },
};

static bool in_word(char character)
{
    return isalnum((unsigned char)character) || char_in(character, "+/_-.%!@#$*~");
}

/* How much of the text the cue takes, or 0. */
static size_t cue_length(const char *cue, const char *text, size_t size)
{
    size_t at = 0;
    for (; *cue; cue++) {
        if (*cue == ' ')
            at += at < size && char_in(text[at], " _-");
        else if (at < size && tolower((unsigned char)text[at]) == *cue)
            at++;
        else
            return 0;
    }
    return at < size && isalnum((unsigned char)cue[-1]) && isalpha((unsigned char)text[at]) ? 0
                                                                                            : at;
}

/* cordon's own ids, such as 20270105-100000-0123456789, open nothing. */
static bool is_job_id(const char *word, size_t size)
{
    return size >= 26 && size <= 27 && word[8] == '-' && word[15] == '-' && *word == '2';
}

static bool is_secret(const struct cue *cue, const char *word, size_t size)
{
    if (size < (cue->chosen ? SHORTEST_CHOSEN : SHORTEST_RANDOM) || is_placeholder(word, size))
        return false;
    return cue->chosen ? has_letter_and_digit(word, size)
                       : looks_random(word, size) && !is_job_id(word, size);
}

static bool secret_follows(const struct cue *cue, const char *text, size_t size)
{
    size_t at = 0, end = size < LONGEST_REACH ? size : LONGEST_REACH;
    /* A quote may close the cue and open its value. Any later one ends the value. */
    while (at < end && char_in(text[at], "\"'`:= \t"))
        at++;
    for (unsigned left = cue->words; left && at < end; left--) {
        size_t start = at;
        while (at < end && in_word(text[at]))
            at++;
        if (is_secret(cue, text + start, at - start))
            return true;
        if (at - start == strlen("sha256") && !strncasecmp(text + start, "sha256", at - start))
            return false;
        while (at < end && char_in(text[at], "'`:=; \t"))
            at++;
    }
    return false;
}

/* An extended key, or one in the wallet import format. Both are base58. */
static bool is_wallet_key(const char *word, size_t size)
{
    bool extended = size >= SHORTEST_EXTENDED_KEY && memcmp(word + 1, "prv", 3) == 0;
    bool single = (size == 51 && *word == '5' && char_in(word[1], "HJK")) ||
                  (size == 52 && char_in(*word, "KL") && char_in(word[1], "wxyz12345"));
    for (size_t i = 0; (extended || single) && i < size; i++)
        if (char_in(word[i], "0OIl+/"))
            return false;
    return extended || single;
}

static const char *locate_wallet_key(const char *text, size_t size, size_t *offset)
{
    for (size_t at = 0; at < size; at++) {
        *offset = at;
        while (at < size && (isalnum((unsigned char)text[at]) || char_in(text[at], "+/")))
            at++;
        if (is_wallet_key(text + *offset, at - *offset))
            return KEY;
    }
    return NULL;
}

const char *cue_locate(const char *text, size_t size, size_t *offset)
{
    for (size_t at = 0; at < size; at++) {
        int first = tolower((unsigned char)text[at]);
        for (const struct cue *cue = cues; cue < cues + ARRAY_LEN(cues); cue++) {
            size_t length = *cue->text == first ? cue_length(cue->text, text + at, size - at) : 0;
            if (length && secret_follows(cue, text + at + length, size - at - length)) {
                *offset = at;
                return cue->kind;
            }
        }
    }
    return locate_wallet_key(text, size, offset);
}
