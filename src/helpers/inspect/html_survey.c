#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "helpers/inspect/html.h"
#include "helpers/inspect/words.h"

#define MOST_ATTRIBUTES 512

static const char ambiguous_elements[] =
    "svg math noscript noembed noframes select frameset template isindex";
/* In these, ASCII bytes need not mean ASCII characters. */
static const char *const shifting_charsets[] = { "utf-7", "utf7", "2022", "hz-gb", "ebcdic" };

struct surveyor {
    struct survey survey;
    const char *end;
    bool foreign;        /* an <svg> or <math> has begun */
    struct buffer words; /* the tag's name, then names and values, each with a NUL */
    size_t count;
};

static bool ends_name(char character)
{
    return character == '/' || character == '>' || character == ' ' || character == '\t' ||
           character == '\n' || character == '\r' || character == '\f';
}

static bool is_blank(char character)
{
    return ends_name(character) && character != '/' && character != '>';
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* A browser reads a NUL as a character that means nothing. */
static void add_word(struct surveyor *surveyor, const char *start, const char *end, bool is_name)
{
    size_t size = (size_t)(end - start);
    char *to = buffer_reserve(&surveyor->words, size + 1);
    for (size_t i = 0; i < size; i++)
        to[i] = (char)(!start[i] ? 0x80 : is_name ? tolower((unsigned char)start[i]) : start[i]);
    to[size] = '\0';
    if (is_name || !memchr(to, '&', size)) {
        buffer_commit(&surveyor->words, size + 1);
        return;
    }
    AUTO_FREE char *resolved = html_resolve(to, size);
    buffer_add(&surveyor->words, resolved, strlen(resolved) + 1);
}

static const char *read_value(struct surveyor *surveyor, const char *at)
{
    const char *end = surveyor->end, *start = at;
    if (at < end && (*at == '"' || *at == '\'')) {
        const char *close = memchr(at + 1, *at, (size_t)(end - at - 1));
        add_word(surveyor, at + 1, close ? close : end, false);
        return close ? close + 1 : end;
    }
    while (at < end && !is_blank(*at) && *at != '>')
        at++;
    add_word(surveyor, start, at, false);
    return at;
}

static const char *read_attribute(struct surveyor *surveyor, const char *at)
{
    const char *end = surveyor->end, *start = at++;
    while (at < end && !ends_name(*at) && *at != '=')
        at++;
    add_word(surveyor, start, at, true);
    surveyor->count++;
    at = skip_blanks(at, end);
    if (at < end && *at == '=')
        return read_value(surveyor, skip_blanks(at + 1, end));
    add_word(surveyor, at, at, false);
    return at;
}

/* Gives the place of the closing `>`, or the end of the page. */
static const char *read_tag(struct surveyor *surveyor, const char *name)
{
    const char *at = name, *end = surveyor->end;
    surveyor->words.size = surveyor->count = 0;
    while (at < end && !ends_name(*at))
        at++;
    add_word(surveyor, name, at, true);
    while (at < end && *at != '>' && surveyor->count < MOST_ATTRIBUTES)
        at = ends_name(*at) ? at + 1 : read_attribute(surveyor, at);
    if (surveyor->count == MOST_ATTRIBUTES)
        surveyor->survey.obstacle = "a tag has too many attributes";
    return at;
}

/* Inside <svg>, a style sheet is markup: a comment can split a word or hide the closing tag. */
static struct danger foreign_style_danger(const char *css, size_t size)
{
    AUTO_BUFFER struct buffer text = { 0 };
    bool in_cdata = false;
    const char *at = css, *end = css + size;
    while (at < end) {
        const char *marker = in_cdata ? "]]>" : "<![CDATA[";
        if (strncmp(at, marker, strlen(marker)) == 0) {
            at += strlen(marker);
            in_cdata = !in_cdata;
        } else if (*at == '<' && !in_cdata) {
            break;
        } else if (*at == '&' && in_cdata) {
            buffer_add_text(&text, "&amp;");
            at++;
        } else {
            buffer_add(&text, at++, 1);
        }
    }
    if (at < end || in_cdata)
        return (struct danger){ "<style> with markup inside" };
    AUTO_FREE char *resolved = html_resolve(buffer_text(&text), text.size);
    return style_danger(resolved, strlen(resolved));
}

static struct danger read_style(const struct surveyor *surveyor, const char **cursor)
{
    const char *css = *cursor + (*cursor < surveyor->end), *at = css;
    while ((at = memchr(at, '<', (size_t)(surveyor->end - at))) &&
           !(begins_with(at, "</style") && ends_name(at[7])))
        at++;
    *cursor = at ? at : surveyor->end;
    size_t size = (size_t)(*cursor - css);
    struct danger danger = style_danger(css, size);
    return !*danger.text && surveyor->foreign ? foreign_style_danger(css, size) : danger;
}

static bool declares_shifting_charset(const struct element *element)
{
    const char *declared = strcasestr(element_value(element, "content"), "charset=");
    for (size_t i = 0; i < ARRAY_LEN(shifting_charsets); i++)
        if (strcasestr(element_value(element, "charset"), shifting_charsets[i]) ||
            (declared && strcasestr(declared, shifting_charsets[i])))
            return true;
    return false;
}

static struct danger judge_tag(struct surveyor *surveyor, const char **cursor)
{
    const char *attributes[2 * MOST_ATTRIBUTES + 1], *word = surveyor->words.data;
    struct element element = { word, attributes };
    for (size_t i = 0; i < 2 * surveyor->count; i++)
        attributes[i] = word += strlen(word) + 1;
    attributes[2 * surveyor->count] = NULL;
    if (listed(ambiguous_elements, element.name)) {
        surveyor->survey.ambiguous = true;
        surveyor->foreign |= listed("svg math", element.name);
    }
    if (is_word(element.name, "meta") && declares_shifting_charset(&element))
        surveyor->survey.obstacle = "it declares a charset that can hide markup";
    struct danger danger = element_danger(&element);
    return !*danger.text && is_word(element.name, "style") ? read_style(surveyor, cursor) : danger;
}

struct survey html_survey(struct inspection *inspection, const char *page, size_t size)
{
    struct surveyor surveyor = { .end = page + size };
    struct survey *survey = &surveyor.survey;
    size_t work = 0;
    for (const char *at = page;
         !survey->obstacle && (at = memchr(at, '<', (size_t)(surveyor.end - at))); at++) {
        survey->tags++;
        if (!isalpha((unsigned char)at[1]))
            continue;
        const char *after = read_tag(&surveyor, at + 1);
        struct danger danger = judge_tag(&surveyor, &after);
        if (*danger.text && survey->suspects.count < MOST_SUSPECTS)
            *VECTOR_ADD(&survey->suspects) = (struct suspect){ danger, at };
        survey->most_attributes = MAX(survey->most_attributes, surveyor.count);
        inspection_progress(inspection, (uint64_t)(after - at));
        work += (size_t)(after - at);
        if (work > 8 * size + (1 << 20))
            survey->obstacle = "its tags overlap too much to be read";
    }
    buffer_free(&surveyor.words);
    return surveyor.survey;
}
