/* Reads a subject once for credentials, and hands it to each format that claims it. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/secrets/scanner.h"
#include "helpers/inspect/edit.h"
#include "supervisor/gate/autorun.h"

/* A larger member that a format needs goes to the spool. */
#define MOST_IN_MEMORY ((size_t)2 << 20)

static const struct format *const formats[] = {
    &format_machine_code, &format_package,   &format_html,       &format_xml, &format_notebook,
    &format_table,        &format_image,     &format_office,     &format_pdf, &format_archive,
    &format_git_settings, &format_git_state, &format_git_object,
};

static unsigned claimants(const struct subject *subject)
{
    unsigned claimed = 0;
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        claimed |= (unsigned)formats[i]->claims(subject) << i;
    return claimed;
}

static void hand_over(struct inspection *inspection, const struct subject *subject,
                      unsigned claimed)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (claimed & 1U << i)
            formats[i]->inspect(inspection, subject);
}

static struct secret_scanner *start_scanner(struct inspection *inspection, const char *name)
{
    struct secret_scanner *scanner = secret_scanner_new(name);
    if (inspection->known)
        secret_scanner_ignore(scanner, credential_is_old, inspection->known);
    return scanner;
}

static void report_sighting(struct inspection *inspection, struct secret_scanner *scanner)
{
    struct secret_sighting seen = secret_scanner_finish(scanner);
    if (seen.kind)
        inspection_find(inspection, FINDING_SECRET, "%s%s%s on line %" PRIu64, seen.kind,
                        seen.encoding ? " in " : "", seen.encoding ? seen.encoding : "", seen.line);
}

static bool scan_file(struct inspection *inspection, const struct subject *subject)
{
    static char block[4 * SUBJECT_HEAD];
    struct secret_scanner *scanner = start_scanner(inspection, subject->name);
    secret_scanner_add(scanner, subject->head, subject->head_size);
    ssize_t got;
    for (uint64_t at = subject->head_size;
         (got = subject_read(subject, at, block, sizeof(block))) > 0; at += (uint64_t)got) {
        secret_scanner_add(scanner, block, (size_t)got);
        inspection_progress(inspection, (uint64_t)got);
    }
    report_sighting(inspection, scanner);
    return got == 0;
}

bool subject_open(struct subject *subject, const char *path, int fd)
{
    static char head[SUBJECT_HEAD + 1];
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    *subject =
        (struct subject){ .name = path, .head = head, .size = (uint64_t)status.st_size, .fd = fd };
    ssize_t got = subject_read(subject, 0, head, SUBJECT_HEAD);
    subject->head_size = got < 0 ? 0 : (size_t)got;
    head[subject->head_size] = '\0';
    subject->bytes = subject->head_size == subject->size ? head : NULL;
    return got >= 0;
}

void inspect_file(struct inspection *inspection, const char *path, int fd)
{
    struct subject subject;
    bool readable = subject_open(&subject, path, fd);
    if (readable)
        hand_over(inspection, &subject, claimants(&subject));
    if (inspection->reply.kind == REPLY_NEEDS_LIBRARIES)
        return;
    if (!readable || !scan_file(inspection, &subject))
        inspection_find(inspection, FINDING_UNINSPECTED, "it cannot be read: %s", strerror(errno));
}

/* Members of members lie one after another in the spool, like frames on a stack. */
static bool keep(struct inspection *inspection, struct subject *subject, struct buffer *kept,
                 const char *data, size_t size, bool is_last)
{
    buffer_add(kept, data, size);
    subject->size += size;
    bool spooling = inspection->spooled > subject->offset;
    if (kept->size <= MOST_IN_MEMORY && !(spooling && is_last))
        return true;
    if (lseek(inspection->spool_fd, (off_t)inspection->spooled, SEEK_SET) < 0 ||
        write_all(inspection->spool_fd, kept->data, kept->size) < 0) {
        inspection_find(inspection, FINDING_UNINSPECTED, "no room to look at it: %s",
                        strerror(errno));
        return false;
    }
    inspection->spooled += kept->size;
    kept->size = 0;
    return true;
}

static void read_member(struct inspection *inspection, const char *name, member_reader *read,
                        void *context)
{
    AUTO_FREE char *head = xrealloc(NULL, 2 * SUBJECT_HEAD + 1, 1);
    char *block = head;
    ssize_t got = read(context, head, SUBJECT_HEAD);
    if (got < 0)
        return;
    head[got] = '\0';
    struct subject subject = {
        name, true, head, (size_t)got, .fd = inspection->spool_fd, .offset = inspection->spooled
    };
    unsigned claimed = claimants(&subject);
    struct secret_scanner *scanner = start_scanner(inspection, name);
    AUTO_BUFFER struct buffer kept = { 0 };
    while (got >= 0) {
        bool is_last = (size_t)got < SUBJECT_HEAD;
        secret_scanner_add(scanner, block, (size_t)got);
        if (claimed && !keep(inspection, &subject, &kept, block, (size_t)got, is_last))
            claimed = 0;
        if (is_last)
            break;
        block = head + SUBJECT_HEAD + 1;
        got = read(context, block, SUBJECT_HEAD);
    }
    report_sighting(inspection, scanner);
    if (inspection->spooled == subject.offset)
        subject.bytes = buffer_text(&kept);
    else
        buffer_free(&kept);
    if (got >= 0)
        hand_over(inspection, &subject, claimed);
    inspection->spooled = subject.offset;
}

void inspect_member(struct inspection *inspection, const char *name, member_reader *read,
                    void *context)
{
    size_t outer = inspection->where.size;
    buffer_format(&inspection->where, "%s: ", name);
    const char *autorun = autorun_kind(name, false);
    if (autorun)
        inspection_find(inspection, FINDING_AUTORUN, "%s", autorun);
    read_member(inspection, name, read, context);
    inspection->where.size = outer;
    buffer_commit(&inspection->where, 0);
}
