/* Which files are archives. Their members are for cordon-gate-full. */
#include <string.h>

#include "helpers/archive/zip_directory.h"
#include "helpers/inspect/archive.h"

#define FOREIGN_NAMES ".rar .cab .iso .dmg .lz4 .lz .lzma .lzo .br .lzh .arj"

static const char *const names[ARCHIVE_KIND_COUNT] = {
    [ARCHIVE_TAR] = ".tar",         [ARCHIVE_ZIP] = ".zip .whl .jar .war .pyz .apk .nupkg",
    [ARCHIVE_7Z] = ".7z",           [ARCHIVE_CPIO] = ".cpio",
    [ARCHIVE_AR] = ".deb",          [ARCHIVE_GZIP] = ".gz .tgz",
    [ARCHIVE_BZIP2] = ".bz2 .tbz2", [ARCHIVE_XZ] = ".xz .txz",
    [ARCHIVE_ZSTD] = ".zst .tzst",
};

static ssize_t read_subject(void *context, uint64_t offset, void *data, size_t size)
{
    return subject_read(context, offset, data, size);
}

struct archive_source subject_source(const struct subject *subject)
{
    return (struct archive_source){ read_subject, (void *)subject, 0, subject->size };
}

static bool ends_in_zip(const struct subject *subject)
{
    struct subject whole = *subject;
    if (subject->head_size < SUBJECT_HEAD) {
        if (!memchr(subject->head, 5, subject->head_size))
            return false;
        whole.bytes = subject->head;
        whole.size = subject->head_size;
    }
    struct archive_source source = subject_source(&whole);
    struct zip_directory directory;
    return zip_directory_find(&source, &directory);
}

unsigned subject_archive_kinds(const struct subject *subject)
{
    unsigned kinds = archive_kinds(subject->head, subject->head_size);
    /* Every other kind is read to the file's end, so a zip there is met as a member. */
    if (!(kinds & ~(1U << ARCHIVE_7Z)) && ends_in_zip(subject))
        kinds |= 1U << ARCHIVE_ZIP;
    for (unsigned kind = 0; !kinds && subject->head_size && kind < ARCHIVE_KIND_COUNT; kind++)
        kinds = (unsigned)subject_named(subject, names[kind]) << kind;
    return kinds;
}

static const char *foreign_kind(const struct subject *subject)
{
    const char *kind = archive_foreign_kind(subject->head, subject->head_size);
    if (!kind && subject->head_size && subject_named(subject, FOREIGN_NAMES))
        return strrchr(subject->name, '.');
    return kind;
}

/* Only the head of a long member is read before it is claimed, so its end cannot be checked. */
static bool may_end_in_zip(const struct subject *subject)
{
    return subject->is_member && subject->head_size == SUBJECT_HEAD &&
           memmem(subject->head, subject->head_size, "PK\3\4", 4);
}

static bool claims(const struct subject *subject)
{
    return subject_archive_kinds(subject) || foreign_kind(subject) || may_end_in_zip(subject);
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    const char *foreign = foreign_kind(subject);
    if (foreign)
        inspection_find(inspection, FINDING_UNINSPECTED, "cordon does not read %s archives",
                        foreign);
    if (subject_archive_kinds(subject))
        inspect_with_libarchive(inspection, subject);
}

const struct format format_archive = { claims, inspect };
