/* Turns the rules' matches into whole credentials. A program that links this file searches texts
 * itself, and never starts cordon-scan. */
#include "base/secrets/spans.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/secrets/encoded.h"
#include "base/secrets/judge.h"
#include "base/secrets/prefilter.h"
#include "base/text.h"
#include "helpers/scan/matcher.h"

/* Only so much of a name or a value is judged, which keeps a scan linear in the text's size. */
#define LONGEST_JUDGED 256
/* A key's body is lines of base64, between which headers, escapes or a log's prefixes may lie. */
#define KEY_LINE 32
#define KEY_FIRST_GAP 160
#define KEY_GAP 200
#define KEY_ARMOR 64 /* the longest opening or closing line */
#define SURROUNDINGS 16
#define CVS_METHOD ":pserver:"

struct scan {
    const char *text;
    size_t size;
    struct secret_spans spans;
};

static bool is_word(char character, const char *punctuation)
{
    return isalnum((unsigned char)character) || char_in(character, punctuation);
}

/* For a few characters, this is several times quicker than a call of strchr(). */
static inline bool is_one_of(char character, const char *set)
{
    while (*set && *set != character)
        set++;
    return *set;
}

static inline size_t skip(const struct scan *scan, size_t at, const char *set, size_t most)
{
    for (; most && at < scan->size && is_one_of(scan->text[at], set); most--)
        at++;
    return at;
}

static struct secret_span *last_span(struct scan *scan)
{
    return scan->spans.found.count ? &scan->spans.found.items[scan->spans.found.count - 1] : NULL;
}

static void add_span(struct scan *scan, const struct secret_rule *rule, size_t start, size_t end)
{
    struct secret_span span = { rule, start, end }, *last;
    while ((last = last_span(scan)) && span.start < last->end) {
        span.start = last->start < span.start ? last->start : span.start;
        span.end = last->end > span.end ? last->end : span.end;
        if (last->rule->shape == SHAPE_TOKEN || last->rule->shape == SHAPE_KEY_BLOCK)
            span.rule = last->rule;
        scan->spans.found.count--;
    }
    *VECTOR_ADD(&scan->spans.found) = span;
}

static bool in_token(const struct secret_rule *rule, char character)
{
    return is_word(character, "-_") || (rule->punctuation && char_in(character, rule->punctuation));
}

static void take_token(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    const char *text = scan->text;
    /* The pattern may have taken the character after the token. */
    size_t end = in_token(rule, text[item - 1]) ? item : item - 1, start = end;
    size_t judged = end < SECRET_SHORTEST_TOKEN ? end : SECRET_SHORTEST_TOKEN;
    if (has_filler(text + end - judged, judged))
        return;
    struct secret_span *last = last_span(scan);
    if (last && end <= last->end) {
        /* Report a token by its service, which tells the user more than "assignment" does. */
        if (last->rule->shape != SHAPE_TOKEN && last->rule->shape != SHAPE_KEY_BLOCK)
            last->rule = rule;
        return;
    }
    while (start > (last ? last->end : 0) && in_token(rule, text[start - 1]) &&
           text[start - 1] != '=')
        start--;
    while (end < scan->size && in_token(rule, text[end]))
        end++;
    add_span(scan, rule, start, end);
}

/* The end of a key's closing line if that starts at `at`, else 0. */
static size_t key_trailer_end(const struct scan *scan, size_t at)
{
    size_t word = skip(scan, at, "- ", 6);
    if (word < at + 5 || scan->size - word < 4 || memcmp(scan->text + word, "END ", 4) != 0)
        return 0;
    while (word < scan->size && word - at < KEY_ARMOR && is_word(scan->text[word], " "))
        word++;
    size_t end = skip(scan, word, "-", 5);
    return end >= word + 4 ? end : 0;
}

/* Where the key after a header ends: at its closing line, else with its last base64. If no body
 * follows, it is `from`. `*reach` is how far the answer depends on the text. */
static size_t key_end(const struct scan *scan, size_t from, size_t *reach)
{
    size_t end = from, at = from;
    bool line_was_full = false;
    while (at < scan->size && at - end <= (end == from ? KEY_FIRST_GAP : KEY_GAP)) {
        size_t run = at, trailer = scan->text[at] == '-' ? key_trailer_end(scan, at) : 0;
        if (trailer) {
            *reach = at;
            return end == from ? from : trailer;
        }
        while (at < scan->size && is_word(scan->text[at], "+/="))
            at++;
        bool is_last_line = line_was_full && at > run && skip(scan, end, "\r\n", 2) == run;
        if (at - run >= KEY_LINE || is_last_line) {
            line_was_full = at - run >= KEY_LINE;
            end = at;
        }
        at += at == run;
    }
    *reach = at;
    return end;
}

/* Whether the text ends at `at`, or in what could be a closing line that is still cut short. */
static bool may_go_on(const struct scan *scan, size_t at)
{
    size_t left = scan->size - at;
    return left < 2 * KEY_ARMOR && !memchr(scan->text + at, '\n', left);
}

static void take_key(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    size_t start = item, reach, end = key_end(scan, item, &reach);
    while (start && item - start < KEY_ARMOR && is_word(scan->text[start - 1], " -:"))
        start--;
    const char *dashes = memmem(scan->text + start, item - start, "----", 4);
    if (dashes)
        start = (size_t)(dashes - scan->text);
    if (may_go_on(scan, reach) && start < scan->spans.unsettled)
        scan->spans.unsettled = start;
    if (end > item)
        add_span(scan, rule, start, end);
}

struct value {
    size_t start;
    size_t size; /* at most LONGEST_JUDGED */
    const char *stops;
    bool quoted;
};

static size_t value_end(const struct scan *scan, const struct value *value, size_t most)
{
    size_t at = value->start;
    while (at < scan->size && at - value->start < most && (unsigned char)scan->text[at] >= ' ' &&
           !is_one_of(scan->text[at], value->stops))
        at++;
    return at;
}

static struct value value_at(const struct scan *scan, size_t at)
{
    size_t quote = skip(scan, at, "\\", 1), inside = skip(scan, quote, "\"'", 1);
    struct value value = { .start = at, .stops = " \"'`\\,;&" };
    if (inside > quote)
        value = (struct value){ .start = inside,
                                .stops = scan->text[quote] == '\'' ? "'"
                                         : quote > at              ? "\"\\"
                                                                   : "\"",
                                .quoted = true };
    value.size = value_end(scan, &value, LONGEST_JUDGED) - value.start;
    return value;
}

static bool is_printable_ascii(const struct scan *scan, size_t at, size_t end)
{
    for (end = MIN(end, at + LONGEST_JUDGED); at < end; at++)
        if ((unsigned char)scan->text[at] < ' ' || (unsigned char)scan->text[at] > '~')
            return false;
    return true;
}

/* Bytes that are control characters or no part of UTF-8. */
static size_t count_odd(const struct scan *scan, size_t at, size_t end)
{
    size_t odd = 0;
    while (at < end) {
        uint32_t character;
        int length = utf8_decode(scan->text + at, scan->size - at, &character);
        if (length > 0)
            odd += character < ' ' || character == 0x7f;
        else
            odd += scan->text[at] != NOT_ASCII;
        at += length > 0 ? (size_t)length : 1;
    }
    return odd;
}

/* A gigabyte of model weights or video holds "pwd=" or "://" many times by chance, but among bytes
 * that are mostly not text. A line in a legacy code page has only a few such bytes. */
static bool lies_in_text(const struct scan *scan, size_t start, size_t end)
{
    end = MIN(end, start + LONGEST_JUDGED);
    for (size_t i = 0; i < SURROUNDINGS; i++) {
        start -= start && scan->text[start - 1] != '\n';
        end += end < scan->size && scan->text[end] != '\n';
    }
    return count_odd(scan, start, end) * 6 <= end - start;
}

static void add_value(struct scan *scan, const struct secret_rule *rule, const struct value *value)
{
    size_t end = value->start + value->size;
    if (is_printable_ascii(scan, value->start, end) || lies_in_text(scan, value->start, end))
        add_span(scan, rule, value->start, value_end(scan, value, scan->size));
}

static bool holds_any(const char *text, size_t size, const char *set)
{
    for (size_t i = 0; i < size; i++)
        if (char_in(text[i], set))
            return true;
    return false;
}

/* NAME=value, --name=value and ?name=value set something; source code mostly names things. */
static bool is_setting(const struct scan *scan, size_t name, size_t name_end, size_t value)
{
    const char *text = scan->text;
    if (value != name_end + 1 || text[name_end] == ':')
        return false;
    if (text[name] == '-' || (name && char_in(text[name - 1], "?&;")))
        return true;
    while (name < name_end && !islower((unsigned char)text[name]))
        name++;
    return name == name_end && text[name_end] == '=';
}

static bool could_be_credential(enum name_hint hint, bool setting, const char *text,
                                const struct value *value)
{
    size_t size = value->size;
    if (!value->quoted && !setting && holds_any(text, size, "()[]{}<>."))
        return false;
    if (setting && text[-1] == ' ' && !has_letter_and_digit(text, size))
        return false;
    if (hint == HINT_PASSWORD && (setting || value->quoted))
        return has_letter_and_digit(text, size) ? setting || !memchr(text, ' ', size)
                                                : setting && size >= 12;
    if (memchr(text, ' ', size))
        return false;
    if (setting && size >= 12 && has_letter_and_digit(text, size))
        return true;
    return size >= (hint == HINT_PASSWORD || setting ? 8 : 16) && looks_random(text, size);
}

static void take_assignment(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    const char *text = scan->text;
    size_t name_end = item;
    while (!isalpha((unsigned char)text[name_end - 1]))
        name_end--;
    size_t name = name_end;
    while (name && name_end - name < LONGEST_JUDGED && is_word(text[name - 1], "-_"))
        name--;
    /* Test suites print "PASS: name" for each case that passes. */
    if (item - name == strlen("PASS:") && memcmp(text + name, "PASS:", item - name) == 0)
        return;
    size_t at = skip(scan, skip(scan, item, "=>", 1), " \t", 8);
    struct value value = value_at(scan, at);
    /* Data may have such a name in every record, so the quickest tests come first. */
    if (value.size < SECRET_SHORTEST_VALUE)
        return;
    enum name_hint hint = judge_name(text + name, name_end - name);
    if (hint != HINT_NONE && hint != HINT_KEY &&
        could_be_credential(hint, is_setting(scan, name, name_end, at), text + value.start,
                            &value) &&
        judge_setting(hint, text + value.start, value.size))
        add_value(scan, rule, &value);
}

/* Base64 of a short login may have no digit, but no word has capitals after its small letters. */
static bool looks_encoded(const char *text, size_t size)
{
    size_t humps = 0;
    for (size_t i = 1; i < size; i++)
        humps += islower((unsigned char)text[i - 1]) && isupper((unsigned char)text[i]);
    return has_letter_and_digit(text, size) || humps * 6 >= size;
}

static void take_header(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    struct value value = value_at(scan, item);
    const char *text = scan->text + value.start;
    if (value.size >= 12 && !value.quoted && !is_placeholder(text, value.size) &&
        looks_encoded(text, value.size))
        add_value(scan, rule, &value);
}

static void take_login(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    struct value value = value_at(scan, item);
    const char *text = scan->text + value.start;
    if (value.size >= 6 && !is_placeholder(text, value.size) &&
        has_letter_and_digit(text, value.size))
        add_value(scan, rule, &value);
}

/* A manual's login: the user is called "user", and the password is a few characters at most. */
static bool is_sample_login(const char *login, size_t user, size_t size)
{
    size_t characters = 0;
    for (size_t at = user + 1; at < size; at += login[at] == '%' ? 3 : 1)
        characters++;
    return characters < 6 && user >= strlen("user") && user <= strlen("username") &&
           memcmp(login, "username", user) == 0;
}

/* A program's strings may hold a whole URL between bytes that are no text. */
static bool is_whole_url(const struct scan *scan, size_t login, size_t at_sign)
{
    size_t colon = login - strlen("://");
    return colon >= 2 && is_word(scan->text[colon - 2], "") && is_word(scan->text[colon - 1], "") &&
           at_sign + 1 < scan->size && is_word(scan->text[at_sign + 1], "[") &&
           is_printable_ascii(scan, login, at_sign);
}

/* With no password, the user's name may itself be a token. */
static void take_url(struct scan *scan, const struct secret_rule *rule, size_t item)
{
    size_t end = item - 1, start = end;
    while (scan->text[start - 1] != '/')
        start--;
    if (!is_whole_url(scan, start, end) && !lies_in_text(scan, start, end))
        return;
    /* CVS puts its access method before the user's name. */
    if (end - start > strlen(CVS_METHOD) &&
        !memcmp(scan->text + start, CVS_METHOD, strlen(CVS_METHOD)))
        start += strlen(CVS_METHOD);
    /* The host starts after the last @, and a password may have others. */
    for (size_t at = item; at < scan->size && is_word(scan->text[at], "@!$*+-._~%^"); at++)
        end = scan->text[at] == '@' ? at : end;
    const char *colon = memchr(scan->text + start, ':', end - start);
    size_t user = (colon ? (size_t)(colon - scan->text) : end) - start;
    if (user >= SECRET_SHORTEST_TOKEN && looks_random(scan->text + start, user))
        add_span(scan, rule, start, end);
    else if (colon && !is_sample_login(scan->text + start, user, end - start) &&
             judge_setting(HINT_PASSWORD, colon + 1, end - start - user - 1))
        add_span(scan, rule, start + user + 1, end);
}

static void take_match(void *context, const struct secret_rule *rule, size_t item)
{
    static void (*const takers[])(struct scan *, const struct secret_rule *, size_t) = {
        [SHAPE_TOKEN] = take_token,   [SHAPE_KEY_BLOCK] = take_key,
        [SHAPE_HEADER] = take_header, [SHAPE_ASSIGNMENT] = take_assignment,
        [SHAPE_URL] = take_url,       [SHAPE_LOGIN] = take_login,
    };
    struct scan *scan = context;
    const struct secret_span *last = last_span(scan);
    bool covered = last && item < last->end;
    if (!covered || rule->shape == SHAPE_TOKEN ||
        (rule->shape == SHAPE_KEY_BLOCK && last->rule->shape != SHAPE_KEY_BLOCK))
        takers[rule->shape](scan, rule, item);
}

/* Loading the rules takes longer than the prefilter does on a short text. */
struct secret_spans secret_spans_resume(const char *text, size_t size, struct secret_span begun)
{
    struct scan scan = { .text = text, .size = size, .spans.unsettled = size };
    if (begun.rule)
        *VECTOR_ADD(&scan.spans.found) = begun;
    if (size > LONGEST_PREFILTERED || prefilter_may_match(text, size))
        matcher_run(text, size, take_match, &scan);
    return scan.spans;
}
