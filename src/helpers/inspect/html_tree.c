/* A page as gumbo builds it, which follows the HTML standard. */
#include <gumbo.h>
#include <string.h>

#include "helpers/inspect/html.h"
#include "helpers/inspect/words.h"

static const char raw_text_elements[] = "script style xmp textarea title plaintext";

static GumboOptions quiet_options(void)
{
    GumboOptions options = kGumboDefaultOptions;
    /* Each recorded error copies the stack of open elements. */
    options.max_errors = 0;
    return options;
}

static bool is_element(const GumboNode *node)
{
    return node->type == GUMBO_NODE_ELEMENT || node->type == GUMBO_NODE_TEMPLATE;
}

/* In document order and without recursion, since a page chooses its own depth. */
static const GumboNode *next_node(const GumboNode *node)
{
    if (is_element(node) && node->v.element.children.length)
        return node->v.element.children.data[0];
    for (; is_element(node->parent); node = node->parent) {
        const GumboVector *siblings = &node->parent->v.element.children;
        if (node->index_within_parent + 1 < siblings->length)
            return siblings->data[node->index_within_parent + 1];
    }
    return NULL;
}

/* Where a tag is only text: in a comment, inside another tag, or in an element of raw text. */
static GumboStringPiece inert_part(const GumboNode *node)
{
    if (node->type == GUMBO_NODE_TEXT)
        return listed(raw_text_elements, gumbo_normalized_tagname(node->parent->v.element.tag))
                   ? node->v.text.original_text
                   : kGumboEmptyString;
    GumboStringPiece part =
        is_element(node) ? node->v.element.original_tag : node->v.text.original_text;
    if (part.length < 2 || part.data[1] == '/' ||
        (!is_element(node) && node->type != GUMBO_NODE_COMMENT))
        return kGumboEmptyString;
    return (GumboStringPiece){ part.data + 1, part.length - 1 };
}

static void excuse_within(GumboStringPiece part, struct survey *survey)
{
    VECTOR_EACH (suspect, &survey->suspects)
        suspect->is_text |=
            part.length && suspect->place >= part.data && suspect->place < part.data + part.length;
}

void html_excuse(const char *page, size_t size, struct survey *survey)
{
    GumboOptions options = quiet_options();
    GumboOutput *output = gumbo_parse_with_options(&options, page, size);
    for (const GumboNode *node = output->root; node; node = next_node(node))
        excuse_within(inert_part(node), survey);
    /* Comments outside <html> hang from the document. */
    const GumboVector *top = &output->document->v.document.children;
    for (size_t i = 0; i < top->length; i++)
        excuse_within(inert_part(top->data[i]), survey);
    gumbo_destroy_output(&options, output);
}

char *html_resolve(const char *value, size_t size)
{
    AUTO_BUFFER struct buffer page = { 0 };
    buffer_add_text(&page, "<html a=\"");
    for (size_t i = 0; i < size; i++)
        buffer_add(&page, value[i] == '"' ? "&#34;" : value + i, value[i] == '"' ? 5 : 1);
    buffer_add_text(&page, "\">");
    /* gumbo replaces the controls that a browser keeps, and then drops from the start of a URL. */
    for (char *at = page.data; at < page.data + page.size; at++)
        if (*at > 0 && *at < ' ' && !strchr("\t\n\r", *at))
            *at = ' ';
    GumboOptions options = quiet_options();
    GumboOutput *output = gumbo_parse_with_options(&options, page.data, page.size);
    const GumboAttribute *attribute = gumbo_get_attribute(&output->root->v.element.attributes, "a");
    char *resolved = xstrdup(attribute ? attribute->value : "");
    gumbo_destroy_output(&options, output);
    return resolved;
}
