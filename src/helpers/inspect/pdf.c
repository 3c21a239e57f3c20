/* Which files are PDF. Reading them takes qpdf (pdf_objects.c). */
#include <string.h>
#include <sys/param.h>

#include "helpers/inspect/inspect.h"

/* Viewers look this far for the header. */
#define HEADER_REACH 1024

/* Source code may quote a header, and an archive may start with a PDF member. */
static bool has_late_header(const struct subject *subject)
{
    const char *header = memmem(subject->head, MIN(subject->head_size, HEADER_REACH), "%PDF-", 5);
    if (!header || subject_has(subject, 257, "ustar", 5) || subject_has(subject, 0, "PK\3\4", 4))
        return false;
    size_t left = subject->head_size - (size_t)(header - subject->head);
    return left > 9 && (header[8] == '\n' || header[8] == '\r') && memmem(header, left, " obj", 4);
}

static bool claims(const struct subject *subject)
{
    return subject_has(subject, 0, "%PDF-", 5) || has_late_header(subject) ||
           (subject->head_size && subject_named(subject, ".pdf"));
}

const struct format format_pdf = { claims, inspect_with_qpdf };
