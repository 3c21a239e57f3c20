/* Office documents that are not XML, and the members of OOXML and ODF whose names say enough. */
#include "helpers/inspect/office.h"

#include <fnmatch.h>

static const struct {
    const char *pattern, *danger;
} member_rules[] = {
    { "*vbaProject.bin", "a VBA project" },
    { "xl/macrosheets/*.*", "a macro sheet" },
    { "*/activeX/activeX*.*", "an ActiveX control" },
    { "*/embeddings/oleObject*", "an OLE object" },
    { "xl/externalLinks/*.*", "a link to another document" },
};

/* In exactly this case, since ordinary archives have a "scripts" folder too. */
static const char *const script_patterns[] = {
    "Basic/*/*.xml",         "Scripts/python/*.py", "Scripts/beanshell/?*",
    "Scripts/javascript/?*", "Scripts/java/?*",
};

static const char *member_danger(const struct subject *subject)
{
    if (!subject->is_member)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(member_rules); i++)
        if (fnmatch(member_rules[i].pattern, subject->name, FNM_CASEFOLD) == 0)
            return member_rules[i].danger;
    for (size_t i = 0; i < ARRAY_LEN(script_patterns); i++)
        if (fnmatch(script_patterns[i], subject->name, 0) == 0)
            return subject_named(subject, "/script-lb.xml") ? NULL : "a macro";
    return NULL;
}

static bool is_compound_file(const struct subject *subject)
{
    return subject_has(subject, 0, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 8);
}

/* Word opens any file that starts with these four characters as RTF. */
static bool is_rtf(const struct subject *subject)
{
    return subject_has(subject, 0, "{\\rt", 4) || subject_named(subject, ".rtf");
}

/* Excel fetches or runs what these name. */
static bool is_query(const struct subject *subject)
{
    return subject_named(subject, ".iqy .dqy .oqy .rqy .slk");
}

static bool claims(const struct subject *subject)
{
    return is_compound_file(subject) || is_rtf(subject) || is_query(subject) ||
           member_danger(subject);
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    if (member_danger(subject))
        inspection_find(inspection, FINDING_ACTIVE, "%s", member_danger(subject));
    else if (is_query(subject))
        inspection_find(inspection, FINDING_ACTIVE, "a query or SYLK file, which Excel runs");
    else if (is_compound_file(subject))
        inspect_compound_file(inspection, subject);
    else
        inspect_rtf(inspection, subject);
}

const struct format format_office = { claims, inspect };
