/* The rules for the XML of OOXML and ODF. They go by namespace, since a part may have any name. */
#include <ctype.h>
#include <string.h>

#include "helpers/inspect/office.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/url.h"
#include "helpers/inspect/words.h"

static const char microsoft[] = "http://schemas.openxmlformats.org/* http://purl.oclc.org/ooxml/* "
                                "http://schemas.microsoft.com/office/* "
                                "urn:schemas-microsoft-com:office:*";
static const char open_document[] = "urn:oasis:names:tc:opendocument:* http://openoffice.org/200*";

static const struct {
    const char *spaces, *elements, *danger;
} element_rules[] = {
    { microsoft, "ddeLink", "a DDE link" },
    { microsoft, "oleLink externalBook", "a link to another document" },
    { microsoft, "macrosheet", "a macro sheet" },
    { microsoft, "ocx", "an ActiveX control" },
    { microsoft, "docSuppData", "a VBA project" },
    { microsoft, "webPr dbPr", "a data connection" },
    { open_document, "event-listener", "a script on an event" },
    { open_document, "module script source-code", "a macro" },
    { open_document, "dde-source dde-link dde-connection*", "a DDE link" },
    { open_document, "applet plugin floating-frame object-ole", "an embedded object" },
};

/* By the last part of a relationship's type. */
static const struct {
    const char *types, *danger;
} relationship_rules[] = {
    { "vbaProject", "a VBA project" },
    { "xlMacrosheet xlIntlMacrosheet", "a macro sheet" },
    { "control activeXControl*", "an ActiveX control" },
    { "oleObject", "an OLE object" },
};

static const char linking_fields[] = "dde ddeauto includetext includepicture include import link";
static const char calling_functions[] = "webservice dde call register register.id exec rtd image";

const char *field_danger(const char *instruction)
{
    char name[20] = "";
    instruction += strspn(instruction, BLANKS "\"");
    for (size_t i = 0; i < sizeof(name) - 1 && isalpha((unsigned char)instruction[i]); i++)
        name[i] = instruction[i];
    if (begins_with(name, "dde"))
        return "a DDE field";
    if (is_word(name, "quote") &&
        isdigit((unsigned char)instruction[5 + strspn(instruction + 5, BLANKS)]))
        return "a field spelled in character codes";
    return listed(linking_fields, name) ? "a field that loads another file" : NULL;
}

const char *formula_danger(const char *formula)
{
    char name[24] = "", quote = 0;
    size_t length = 0;
    for (const char *at = formula; *at; at++) {
        if (quote || *at == '"' || *at == '\'')
            quote = (char)(!quote ? *at : quote == *at ? 0 : quote);
        else if (*at == '|' && strchr(at, '!'))
            return "a DDE formula";
        else if (*at == '(' && length && listed(calling_functions, name))
            return "a formula that calls out";
        else if (!isalnum((unsigned char)*at) && *at != '.' && *at != '_')
            length = isspace((unsigned char)*at) && at[1] && strchr(BLANKS "(", at[1]) ? length : 0;
        else if (length < sizeof(name) - 1)
            name[length++] = *at;
        name[length] = '\0';
        if (listed("_xlfn. com.microsoft.", name))
            length = 0;
    }
    return NULL;
}

static const char *relationship_danger(const struct element *element)
{
    const char *type = strrchr(element_value(element, "Type"), '/');
    type = type ? type + 1 : "";
    for (size_t i = 0; i < ARRAY_LEN(relationship_rules); i++)
        if (listed(relationship_rules[i].types, type))
            return relationship_rules[i].danger;
    if (!strcasestr(element_value(element, "TargetMode"), "external"))
        return NULL;
    return is_word(type, "hyperlink") ? url_danger(element_value(element, "Target"), URL_LINK)
                                      : "a link to an external file";
}

static const char *microsoft_danger(const struct element *element)
{
    if (is_word(element->name, "Relationship"))
        return relationship_danger(element);
    if (is_word(element->name, "fldSimple"))
        return field_danger(element_value(element, "instr"));
    if (listed("hlink*", element->name))
        return listed("ppaction://program* ppaction://macro*", element_value(element, "action"))
                   ? "an action that starts a program"
                   : NULL;
    return is_word(element->name, "Cell") ? formula_danger(element_value(element, "Formula"))
                                          : NULL;
}

static const char *open_document_danger(const struct element *element)
{
    const char *target = element_value(element, "href");
    if (listed("a area-* template hyperlink-behaviour", element->name))
        return url_danger(target, URL_LINK);
    /* A chart names the document around it as "..". */
    if (url_danger(target, URL_MEDIA) || *target == '/' || (strstr(target, "../") && target[3]))
        return "a link to an external file";
    return formula_danger(element_value(element, "formula"));
}

const char *office_element_danger(const char *space, const struct element *element)
{
    bool is_microsoft = listed(microsoft, space);
    if (!is_microsoft && !listed(open_document, space))
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(element_rules); i++)
        if (element_rules[i].spaces == (is_microsoft ? microsoft : open_document) &&
            listed(element_rules[i].elements, element->name))
            /* Flat ODF has an empty <office:script> even with no macro. */
            return is_word(element->name, "script") && strstr(space, ":office:")
                       ? NULL
                       : element_rules[i].danger;
    return is_microsoft ? microsoft_danger(element) : open_document_danger(element);
}
