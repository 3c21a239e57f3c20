/* Web pages, by their name or by how they start. */
#include "helpers/inspect/html.h"

#include <string.h>

#include "helpers/inspect/reading.h"
#include "helpers/inspect/words.h"

#define LARGEST ((size_t)120 << 20)
/* gumbo's time is quadratic in the depth, and in a tag's attributes. Past these bounds no tree
 * is built, so even a script in a comment is held. */
#define LARGEST_TREE ((size_t)2 << 20)
#define MOST_TREE_TAGS 8000
#define MOST_TREE_ATTRIBUTES 64

const char page_names[] = ".html .htm .shtml .shtm .hta .mht .mhtml";
/* What a browser takes for the start of a page when it has no name to go by. */
static const char fragment_tags[] = "script iframe h1 div font table a style title b br p meta img "
                                    "link form object embed frameset base";
/* These often start with a tag, and are not opened as pages. */
static const char source_names[] =
    ".md .markdown .mdx .rst .vue .svelte .astro .jsx .tsx .js .ts .php .erb .ejs .hbs .jinja .j2 "
    ".njk .twig .liquid .mustache .tmpl .tpl .jst .xml .svg .xsl .xslt";

static bool claims(const struct subject *subject)
{
    if (subject_named(subject, page_names))
        return true;
    const char *text = markup_opening(subject);
    if (*text != '<')
        return false;
    if (opens_tag(text, "!doctype"))
        return begins_with(text + 9 + strspn(text + 9, BLANKS), "html");
    return opens_tag(text, "html head body") ||
           (opens_tag(text, fragment_tags) && !subject_named(subject, source_names));
}

static size_t line_at(const char *page, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += page[i] == '\n';
    return line;
}

static bool tree_is_reliable(const struct survey *survey, size_t size)
{
    return !survey->obstacle && !survey->ambiguous && size <= LARGEST_TREE &&
           survey->tags <= MOST_TREE_TAGS && survey->most_attributes <= MOST_TREE_ATTRIBUTES &&
           survey->suspects.count < MOST_SUSPECTS;
}

void inspect_html_text(struct inspection *inspection, const char *page, size_t size)
{
    struct survey survey = html_survey(inspection, page, size);
    if (survey.obstacle)
        inspection_find(inspection, FINDING_UNINSPECTED, "%s", survey.obstacle);
    if (survey.suspects.count && tree_is_reliable(&survey, size))
        html_excuse(page, size, &survey);
    VECTOR_EACH (suspect, &survey.suspects)
        if (!suspect->is_text && !inspection_found(inspection, FINDING_ACTIVE))
            inspection_find(inspection, FINDING_ACTIVE, "%s on line %zu", suspect->danger.text,
                            line_at(page, (size_t)(suspect->place - page)));
    free(survey.suspects.items);
}

static bool collect(void *page, const char *text, size_t size)
{
    buffer_add(page, text, size);
    return true;
}

static void inspect_as(struct inspection *inspection, const struct subject *subject,
                       struct encoding encoding)
{
    AUTO_BUFFER struct buffer page = { 0 };
    buffer_reserve(&page, (size_t)subject->size / encoding.width + 1);
    if (!read_text(inspection, subject, encoding, collect, &page) || !page.size)
        return;
    inspect_html_text(inspection, page.data, page.size);
    /* Browsers switch to ISO-2022-JP unasked, and its escapes vanish from the middle of a tag. */
    if (!encoding.mark && mentions(page.data, page.size, "\33(B \33(J \33(I \33$B \33$@"))
        inspection_find(inspection, FINDING_UNINSPECTED, "its ISO-2022 escapes can hide markup");
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    struct encoding encoding = encoding_of(subject);
    if (subject->size > LARGEST) {
        inspection_find(inspection, FINDING_UNINSPECTED, "a page larger than %zuM", LARGEST >> 20);
        return;
    }
    inspect_as(inspection, subject, encoding);
    if (has_other_reading(&encoding))
        inspect_as(inspection, subject, encoding);
    if (subject_named(subject, ".mht .mhtml"))
        inspection_find(inspection, FINDING_UNINSPECTED, "the parts of a web archive are not read");
}

const struct format format_html = { claims, inspect };
