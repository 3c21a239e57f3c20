#include "helpers/inspect/markup.h"

#include <stdio.h>
#include <string.h>

#include "helpers/inspect/reading.h"
#include "helpers/inspect/url.h"
#include "helpers/inspect/words.h"

static const char active_elements[] =
    "iframe frame fencedframe portal object embed applet handler listener";
/* A list of what is known to be data, since browsers keep adding types that act. */
static const char data_blocks[] =
    "application/json application/ld+json application/geo+json application/xml text/plain text/csv "
    "text/template text/x-template text/html text/markdown text/x-handlebars-template math/tex*";
static const char link_relations[] =
    "canonical alternate author license help next prev previous up top index contents copyright "
    "search me home first last start bookmark chapter section appendix glossary made profile";

/* The first row that fits an attribute says how its URL is used. */
static const struct {
    const char *elements, *attributes;
    enum url_use use;
} url_rules[] = {
    { "a area", "href", URL_LINK },
    { "image feimage", "href", URL_MEDIA },
    { NULL, "src poster background lowsrc dynsrc", URL_MEDIA },
    { NULL, "href action formaction manifest codebase", URL_DOCUMENT },
    { NULL, "cite longdesc", URL_LINK },
};

static const char url_lists[] = "srcset imagesrcset ping attributionsrc";
static const char styled_attributes[] = "style fill stroke filter mask clip-path cursor marker*";
static const char animations[] = "set animate*";

const char *local_name(const char *name)
{
    const char *local = name;
    for (; *name; name++)
        if (*name == ':' || *name == '\n')
            local = name + 1;
    return local;
}

const char *element_value(const struct element *element, const char *name)
{
    for (const char *const *pair = element->attributes; *pair; pair += 2)
        if (is_word(local_name(pair[0]), name))
            return pair[1];
    return "";
}

/* An attribute with a prefix is not the one that a browser reads, so it may excuse nothing. */
static const char *exact_value(const struct element *element, const char *name)
{
    for (const char *const *pair = element->attributes; *pair; pair += 2)
        if (strcmp(pair[0], name) == 0)
            return pair[1];
    return "";
}

static const char *animation_danger(const char *name, const char *value)
{
    if (is_word(name, "attributename"))
        return listed("href src on*", local_name(value + strspn(value, BLANKS)))
                   ? "a changing link or handler"
                   : NULL;
    return listed("to from by values", name) ? css_danger(value, strlen(value)) : NULL;
}

static const char *meta_danger(const struct element *element, const char *name, const char *value)
{
    if (is_word(name, "http-equiv") && strcasestr(value, "refresh"))
        return "a refresh";
    return is_word(name, "content") && is_word(exact_value(element, "http-equiv"), "link")
               ? "a remote load"
               : NULL;
}

static const char *attribute_danger(const struct element *element, const char *name,
                                    const char *value)
{
    if (!*value || listed("class id d x y", name))
        return NULL;
    if (begins_with(name, "on") && strlen(name) > 4)
        return "a handler";
    if (is_word(name, "srcdoc"))
        return "a page";
    if (listed(styled_attributes, name))
        return css_danger(value, strlen(value));
    if (listed(url_lists, name))
        return url_list_danger(value, BLANKS ",", URL_MEDIA);
    if (is_word(element->name, "link") && is_word(name, "href") &&
        listed(link_relations, exact_value(element, "rel")))
        return url_danger(value, URL_LINK);
    if (is_word(element->name, "link") && is_word(name, "href") &&
        listed("icon apple-touch-icon", exact_value(element, "rel")))
        return url_danger(value, URL_MEDIA);
    for (size_t i = 0; i < ARRAY_LEN(url_rules); i++)
        if (listed(url_rules[i].attributes, name) &&
            (!url_rules[i].elements || listed(url_rules[i].elements, element->name)))
            return url_danger(value, url_rules[i].use);
    if (is_word(element->name, "meta"))
        return meta_danger(element, name, value);
    return listed(animations, element->name) ? animation_danger(name, value) : NULL;
}

static bool is_active(const struct element *element)
{
    if (is_word(element->name, "script"))
        return !listed(data_blocks, exact_value(element, "type"));
    if (is_word(element->name, "base"))
        return *element_value(element, "href");
    return listed(active_elements, element->name);
}

struct danger element_danger(const struct element *element)
{
    struct danger danger;
    *danger.text = '\0';
    if (is_active(element))
        snprintf(danger.text, sizeof(danger.text), "<%.24s>", element->name);
    for (const char *const *pair = element->attributes; *pair && !*danger.text; pair += 2) {
        const char *name = local_name(pair[0]);
        bool is_base = is_word(name, "base") && name != pair[0];
        const char *what = is_base ? url_danger(pair[1], URL_DOCUMENT)
                           : begins_with(pair[0], "xmlns:")
                               ? NULL
                               : attribute_danger(element, name, pair[1]);
        if (what)
            snprintf(danger.text, sizeof(danger.text), "<%.24s> with %s in %.24s", element->name,
                     what, name);
    }
    return danger;
}

struct danger style_danger(const char *css, size_t size)
{
    struct danger danger = { "" };
    const char *what = css_danger(css, size);
    if (what)
        snprintf(danger.text, sizeof(danger.text), "<style> with %s", what);
    return danger;
}
