/* A page as gumbo builds it, which follows the HTML standard. */
#include <gumbo.h>
#include <string.h>

#include "gate/inspect/html.h"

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

static struct danger node_danger(const GumboElement *node)
{
    GumboStringPiece written = node->original_tag;
    AUTO_FREE char *name =
        node->tag == GUMBO_TAG_UNKNOWN && written.length
            ? xstrndup(written.data + 1, strcspn(written.data + 1, " \t\n\r\f/>"))
            : xstrdup(gumbo_normalized_tagname(node->tag));
    AUTO_FREE const char **pairs = xcalloc(2 * (size_t)node->attributes.length + 1, sizeof(*pairs));
    for (size_t i = 0; i < node->attributes.length; i++) {
        const GumboAttribute *attribute = node->attributes.data[i];
        pairs[2 * i] = attribute->name;
        pairs[2 * i + 1] = attribute->value;
    }
    struct danger danger = element_danger(&(struct element){ name, pairs });
    if (*danger.text || node->tag != GUMBO_TAG_STYLE || !node->children.length)
        return danger;
    const GumboNode *css = node->children.data[0];
    return is_element(css) ? danger : style_danger(css->v.text.text, strlen(css->v.text.text));
}

/* Whether this place of the page lies in a comment, or in text, or inside another tag. */
static bool encloses(const GumboNode *node, const char *place)
{
    GumboStringPiece piece =
        is_element(node) ? node->v.element.original_tag : node->v.text.original_text;
    bool is_raw = node->type == GUMBO_NODE_TEXT;
    if (is_raw) {
        GumboTag parent = node->parent->v.element.tag;
        if (parent != GUMBO_TAG_SCRIPT && parent != GUMBO_TAG_STYLE && parent != GUMBO_TAG_XMP &&
            parent != GUMBO_TAG_TEXTAREA && parent != GUMBO_TAG_TITLE &&
            parent != GUMBO_TAG_PLAINTEXT)
            return false;
    }
    return piece.length && place >= piece.data + !is_raw && place < piece.data + piece.length;
}

struct sighting html_tree_search(const char *page, size_t size, struct sighting suspect)
{
    GumboOptions options = quiet_options();
    GumboOutput *output = gumbo_parse_with_options(&options, page, size);
    struct sighting seen = { { "" }, 0 };
    bool excused = false;
    for (const GumboNode *node = output->root; node && !*seen.danger.text; node = next_node(node)) {
        excused |= encloses(node, page + suspect.offset);
        if (is_element(node))
            seen = (struct sighting){ node_danger(&node->v.element),
                                      node->v.element.start_pos.offset };
    }
    /* Comments outside <html> hang from the document. */
    const GumboVector *top = &output->document->v.document.children;
    for (size_t i = 0; i < top->length; i++)
        excused |= encloses(top->data[i], page + suspect.offset);
    gumbo_destroy_output(&options, output);
    return *seen.danger.text || excused ? seen : suspect;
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
