/* XML, as a stream through expat: SVG, XHTML, XSLT, and the parts of office documents. A browser
 * runs an element of its namespaces in any XML file, so the namespace decides which rules apply. */
#define XML_DTD
#include <expat.h>
#include <string.h>

#include "helpers/inspect/office.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/url.h"
#include "helpers/inspect/words.h"

#ifdef HAVE_EXPAT_64_BIT_LINES
#define CURRENT_LINE XML_GetCurrentLineNumber64
#else
#define CURRENT_LINE XML_GetCurrentLineNumber
#endif

#define LONGEST_TEXT ((size_t)32 << 20)

static const char web_names[] = ".svg .xhtml .xht .xsl .xslt";
static const char other_names[] = ".xml .rels .rss .atom .mml .fodt .fods .fodp .fodg";
static const char web_spaces[] =
    "http://www.w3.org/1999/xhtml* http://www.w3.org/2000/svg* "
    "http://www.w3.org/1998/Math/MathML* "
    "http://www.w3.org/2001/xml-events* urn:schemas-microsoft-com:xslt*";
static const char xslt_space[] = "http://www.w3.org/1999/XSL/Transform*";
/* In these, every byte below 128 is ASCII. In Shift JIS, GBK and Big5, a `]` may not be. */
static const char ascii_encodings[] = "windows-125* windows-874 cp125* cp8* ibm8* iso-8859-* "
                                      "iso8859* latin* koi8* ascii utf8 mac* tis* euc*";

struct reader {
    struct inspection *inspection;
    XML_Parser parser;
    bool is_web; /* so elements of no namespace count as HTML */
    unsigned depth;
    enum {
        TEXT_IGNORED,
        TEXT_STYLE,
        TEXT_FIELD,
        TEXT_FORMULA
    } text_kind;
    unsigned text_depth;
    struct buffer text, field; /* a field's instruction may be spread over many elements */
    bool failed, declares;
};

static void find(struct reader *reader, enum finding_kind kind, const char *what)
{
    if (what && *what)
        inspection_find(reader->inspection, kind, "%s on line %lu", what,
                        (unsigned long)CURRENT_LINE(reader->parser));
}

static const char *xslt_danger(const struct element *element)
{
    const char *name = element_value(element, "name");
    if (listed("include import", element->name))
        return url_danger(element_value(element, "href"), URL_DOCUMENT);
    if (is_word(element->name, "element") && listed("script iframe object embed", local_name(name)))
        return "XSLT that writes a script or frame";
    if (is_word(element->name, "attribute") && begins_with(name, "on"))
        return "XSLT that writes a handler";
    return strstr(element_value(element, "select"), "document(") ? "XSLT that loads a document"
                                                                 : NULL;
}

static void collect_text(struct reader *reader, int kind)
{
    if (reader->text_kind != TEXT_IGNORED) {
        find(reader, FINDING_UNINSPECTED, "a style or formula inside another");
        return;
    }
    reader->text_kind = kind;
    reader->text_depth = reader->depth;
    reader->text.size = 0;
}

static void start_office_element(struct reader *reader, const char *space,
                                 const struct element *element)
{
    find(reader, FINDING_ACTIVE, office_element_danger(space, element));
    if (is_word(element->name, "fldChar"))
        reader->field.size = 0;
    else if (is_word(element->name, "instrText"))
        collect_text(reader, TEXT_FIELD);
    else if (listed("f definedName", element->name) && strstr(space, "spreadsheetml"))
        collect_text(reader, TEXT_FORMULA);
}

static void start_element(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    struct element element = { local_name(name), attributes };
    bool is_xslt = listed(xslt_space, name);
    if (!reader->depth++ && (is_xslt || listed("svg html", element.name)))
        reader->is_web = true;
    if (is_xslt) {
        find(reader, FINDING_ACTIVE, xslt_danger(&element));
    } else if (element.name == name ? reader->is_web : listed(web_spaces, name)) {
        struct danger danger = element_danger(&element);
        find(reader, FINDING_ACTIVE, danger.text);
        if (is_word(element.name, "style"))
            collect_text(reader, TEXT_STYLE);
    } else if (element.name != name) {
        start_office_element(reader, name, &element);
    }
}

static void add_text(void *context, const char *text, int size)
{
    struct reader *reader = context;
    if (reader->text_kind == TEXT_IGNORED || reader->depth != reader->text_depth)
        return;
    if (reader->text.size > LONGEST_TEXT)
        find(reader, FINDING_UNINSPECTED, "a style or formula too long to read");
    else
        buffer_add(&reader->text, text, (size_t)size);
}

static void judge_text(struct reader *reader)
{
    const char *text = reader->text.data;
    if (reader->text_kind == TEXT_STYLE) {
        struct danger danger = style_danger(text, reader->text.size);
        find(reader, FINDING_ACTIVE, danger.text);
    } else if (reader->text_kind == TEXT_FORMULA) {
        find(reader, FINDING_ACTIVE, formula_danger(text));
    } else if (reader->field.size < 256) {
        buffer_add_text(&reader->field, reader->field.size ? text : text + strspn(text, BLANKS));
        find(reader, FINDING_ACTIVE, field_danger(reader->field.data));
    }
}

static void end_element(void *context, const char *name)
{
    struct reader *reader = context;
    (void)name;
    if (reader->depth-- != reader->text_depth || reader->text_kind == TEXT_IGNORED)
        return;
    if (reader->text.size)
        judge_text(reader);
    reader->text_kind = TEXT_IGNORED;
}

/* Only a local CSS file is harmless: XSLT can write any page. References could spell either. */
static void read_instruction(void *context, const char *target, const char *data)
{
    if (!is_word(target, "xml-stylesheet"))
        return;
    if (!strstr(data, "text/css") || strcasestr(data, "xsl") || strcasestr(data, "/xml") ||
        strcasestr(data, "+xml") || strchr(data, '&'))
        find(context, FINDING_ACTIVE, "an XSLT style sheet");
    else if (url_list_danger(data, "\"'", URL_DOCUMENT))
        find(context, FINDING_ACTIVE, "a remote style sheet");
}

static void declare_entity(void *context, const char *name, int is_parameter, const char *value,
                           int size, const char *base, const char *system, const char *public,
                           const char *notation)
{
    (void)name, (void)is_parameter, (void)value, (void)size, (void)base, (void)public;
    if (system && !notation)
        find(context, FINDING_ACTIVE, "an external entity");
}

/* After this, expat ignores declarations that a browser still reads. */
static void skip_entity(void *context, const char *name, int is_parameter)
{
    (void)name;
    if (is_parameter)
        find(context, FINDING_UNINSPECTED, "an undeclared parameter entity");
}

static int map_encoding(void *context, const char *name, XML_Encoding *encoding)
{
    (void)context;
    for (int i = 0; i < 256; i++)
        encoding->map[i] = i < 0x80 ? i : 0x4e00 + i;
    return listed(ascii_encodings, name) ? XML_STATUS_OK : XML_STATUS_ERROR;
}

static bool feed(void *context, const char *text, size_t size)
{
    struct reader *reader = context;
    reader->failed = XML_Parse(reader->parser, text, (int)size, !size) != XML_STATUS_OK;
    return !reader->failed;
}

/* Without one of these words nothing in XML can act. An edge of a piece could cut one. */
static bool seek_declarations(void *context, const char *text, size_t size)
{
    struct reader *reader = context;
    reader->declares |= mentions(text, size, "xmlns xml-stylesheet <!ENTITY") || size >= 1 << 18;
    return !reader->declares;
}

static void explain_failure(struct reader *reader, const struct subject *subject)
{
    enum XML_Error code = XML_GetErrorCode(reader->parser);
    if (code == XML_ERROR_AMPLIFICATION_LIMIT_BREACH) {
        find(reader, FINDING_BOMB, "entities that expand past all measure");
        return;
    }
    read_text(reader->inspection, subject, encoding_of(subject), seek_declarations, reader);
    AUTO_FREE char *what = xformat("damaged XML (%s)", XML_ErrorString(code));
    if (reader->is_web || reader->declares || code == XML_ERROR_UNKNOWN_ENCODING)
        find(reader, FINDING_UNINSPECTED, what);
}

static void read_xml(struct inspection *inspection, const struct subject *subject, bool is_web)
{
    struct reader reader = { inspection, XML_ParserCreateNS(NULL, '\n'), is_web };
    if (!reader.parser)
        abort();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    XML_SetProcessingInstructionHandler(reader.parser, read_instruction);
    XML_SetEntityDeclHandler(reader.parser, declare_entity);
    XML_SetSkippedEntityHandler(reader.parser, skip_entity);
    XML_SetUnknownEncodingHandler(reader.parser, map_encoding, NULL);
    XML_SetParamEntityParsing(reader.parser, XML_PARAM_ENTITY_PARSING_ALWAYS);
    XML_SetBillionLaughsAttackProtectionMaximumAmplification(reader.parser, 10);
    if (read_text(inspection, subject, plain_bytes, feed, &reader) &&
        (reader.failed || !feed(&reader, "", 0)))
        explain_failure(&reader, subject);
    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    buffer_free(&reader.field);
}

static bool starts_as_svg(const struct subject *subject)
{
    const char *text = markup_opening(subject);
    return (opens_tag(text, "svg") || begins_with(text, "<!DOCTYPE svg")) &&
           !subject_named(subject, ".md .markdown .vue .svelte .astro .jsx .tsx");
}

/* A part of an office document need not have an XML declaration, or a telling name. */
static bool starts_as_xml(const struct subject *subject)
{
    const char *text = text_opening(subject);
    if (*text != '<')
        return false;
    const char *root = markup_opening(subject);
    return begins_with(text, "<?xml") || starts_as_svg(subject) ||
           (subject->is_member && *root == '<' &&
            mentions(root, strcspn(root, ">"), "openxmlformats purl.oclc.org opendocument"));
}

static bool claims(const struct subject *subject)
{
    return subject->head_size &&
           (subject_named(subject, web_names) || subject_named(subject, other_names) ||
            (starts_as_xml(subject) && !subject_named(subject, page_names)));
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    /* The reader of archives inflates it, and the drawing comes back as a member. */
    if (!subject_has(subject, 0, "\x1f\x8b", 2))
        read_xml(inspection, subject, subject_named(subject, web_names) || starts_as_svg(subject));
}

const struct format format_xml = { claims, inspect };
