#include "helpers/archive/zip_directory.h"

#include <string.h>
#include <sys/param.h>

/* The fixed parts of records. */
#define END_RECORD 22
#define END64_LOCATOR 20
#define END64_RECORD 56
#define CENTRAL_RECORD 46
#define LOCAL_RECORD 30
#define LONGEST_DESCRIPTOR 24

#define LONGEST_FIELD 0xffff
#define IN_ZIP64 0xffffffff
#define LOCAL_MAGIC "PK\3\4"

struct entry {
    uint64_t inflated, packed, offset, method;
    size_t name_size;
    unsigned char fields[2 * LONGEST_FIELD]; /* its name, then the extra ones */
    unsigned char local_name[LONGEST_FIELD];
};

struct extent {
    uint64_t start, end;
};

static bool stands_at(const struct archive_source *source, uint64_t offset, const char *magic)
{
    char found[4];
    return source_get(source, offset, found, sizeof(found)) && !memcmp(found, magic, sizeof(found));
}

static bool read_end(const struct archive_source *file, uint64_t at, const unsigned char *record,
                     struct zip_directory *directory)
{
    uint64_t end = at + END_RECORD;
    unsigned char wide[END64_RECORD];
    directory->entries = little_endian(record + 10, 2);
    directory->size = little_endian(record + 12, 4);
    directory->offset = little_endian(record + 16, 4);
    if (at >= END64_LOCATOR + END64_RECORD && stands_at(file, at - END64_LOCATOR, "PK\6\7")) {
        at -= END64_LOCATOR + END64_RECORD;
        if (!source_get(file, at, wide, sizeof(wide)) || memcmp(wide, "PK\6\6", 4) != 0)
            return false;
        directory->entries = little_endian(wide + 32, 8);
        directory->size = little_endian(wide + 40, 8);
        directory->offset = little_endian(wide + 48, 8);
    }
    if (add_sizes(directory->offset, directory->size) > at)
        return false;
    uint64_t prefix = at - directory->size - directory->offset;
    directory->zip = *file;
    directory->zip.start += prefix;
    directory->zip.size = end - prefix;
    return directory->size ? stands_at(&directory->zip, directory->offset, "PK\1\2") : at == 0;
}

bool zip_directory_find(const struct archive_source *file, struct zip_directory *directory)
{
    size_t size = (size_t)MIN(file->size, END_RECORD + LONGEST_FIELD);
    if (size < END_RECORD)
        return false;
    AUTO_FREE unsigned char *tail = xrealloc(NULL, size, 1);
    if (!source_get(file, file->size - size, tail, size))
        return false;
    /* The search is for the magic's third byte, which text does not have. */
    const unsigned char *found;
    for (size_t left = size - END_RECORD + 1; (found = memrchr(tail + 2, 5, left));) {
        left = (size_t)(found - tail) - 2;
        if (memcmp(tail + left, "PK\5\6", 4) == 0 &&
            read_end(file, file->size - size + left, tail + left, directory))
            return true;
    }
    return false;
}

/* The zip64 field holds, in this order, just those numbers that did not fit. */
static void widen(struct entry *entry, const unsigned char *field, size_t size)
{
    uint64_t *numbers[] = { &entry->inflated, &entry->packed, &entry->offset };
    for (size_t i = 0, at = 0; i < ARRAY_LEN(numbers) && at + 8 <= size; i++) {
        if (*numbers[i] == IN_ZIP64) {
            *numbers[i] = little_endian(field + at, 8);
            at += 8;
        }
    }
}

static bool read_central(const struct archive_source *zip, uint64_t *at, struct entry *entry)
{
    unsigned char record[CENTRAL_RECORD];
    if (!source_get(zip, *at, record, sizeof(record)) || memcmp(record, "PK\1\2", 4) != 0)
        return false;
    entry->method = little_endian(record + 10, 2);
    entry->packed = little_endian(record + 20, 4);
    entry->inflated = little_endian(record + 24, 4);
    entry->name_size = little_endian(record + 28, 2);
    entry->offset = little_endian(record + 42, 4);
    size_t size = entry->name_size + little_endian(record + 30, 2);
    if (!source_get(zip, *at + CENTRAL_RECORD, entry->fields, size))
        return false;
    for (size_t field = entry->name_size, length; field + 4 <= size; field += 4 + length) {
        length = MIN(little_endian(entry->fields + field + 2, 2), size - field - 4);
        if (little_endian(entry->fields + field, 2) == 1)
            widen(entry, entry->fields + field + 4, length);
    }
    *at += CENTRAL_RECORD + size + little_endian(record + 32, 2);
    return true;
}

static enum zip_flaw check_local(const struct archive_source *zip, struct entry *entry,
                                 struct extent *extent)
{
    unsigned char record[LOCAL_RECORD];
    if (!source_get(zip, entry->offset, record, sizeof(record)) ||
        memcmp(record, LOCAL_MAGIC, 4) != 0 || little_endian(record + 8, 2) != entry->method)
        return ZIP_DAMAGED;
    size_t name_size = little_endian(record + 26, 2);
    if (!source_get(zip, entry->offset + LOCAL_RECORD, entry->local_name, name_size))
        return ZIP_DAMAGED;
    /* Some readers end a name at a NUL, and some do not. */
    if (name_size != entry->name_size || memcmp(entry->local_name, entry->fields, name_size) != 0 ||
        memchr(entry->fields, 0, name_size))
        return ZIP_NAMES_DIFFER;
    uint64_t packed = little_endian(record + 18, 4);
    if (packed && packed != IN_ZIP64 && packed != entry->packed)
        return ZIP_DAMAGED;
    uint64_t data = entry->offset + LOCAL_RECORD + name_size + little_endian(record + 28, 2);
    *extent = (struct extent){ entry->offset, add_sizes(data, entry->packed) };
    return ZIP_SOUND;
}

static int compare_starts(const void *first, const void *second)
{
    const struct extent *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* A reader of streams takes whatever entry comes next, listed or not. */
static bool gap_starts_entry(const struct archive_source *zip, uint64_t from, uint64_t to)
{
    char gap[LONGEST_DESCRIPTOR + 4];
    size_t size = (size_t)MIN(to - from, sizeof(gap));
    return to - from >= LOCAL_RECORD && source_get(zip, from, gap, size) &&
           memmem(gap, size, LOCAL_MAGIC, 4);
}

static enum zip_flaw check_extents(const struct archive_source *zip, struct extent *extents,
                                   size_t count)
{
    struct archive_source file = { zip->read, zip->context, 0, zip->start + zip->size };
    if (zip->start && stands_at(&file, 0, LOCAL_MAGIC))
        return ZIP_UNLISTED_ENTRY;
    qsort(extents, count, sizeof(*extents), compare_starts);
    uint64_t end = 0;
    for (size_t i = 0; i < count; end = extents[i++].end) {
        if (extents[i].start < end)
            return ZIP_OVERLAPS;
        if (gap_starts_entry(zip, end, extents[i].start))
            return ZIP_UNLISTED_ENTRY;
    }
    return ZIP_SOUND;
}

enum zip_flaw zip_directory_check(const struct zip_directory *directory, struct zip_survey *survey)
{
    if (directory->entries > directory->size / CENTRAL_RECORD)
        return ZIP_DAMAGED;
    size_t count = (size_t)directory->entries;
    AUTO_FREE struct entry *entry = xrealloc(NULL, 1, sizeof(*entry));
    AUTO_FREE struct extent *extents = xcalloc(count + 1, sizeof(*extents));
    uint64_t at = directory->offset;
    for (size_t i = 0; i < count; i++) {
        if (!read_central(&directory->zip, &at, entry))
            return ZIP_DAMAGED;
        AUTO_FREE char *name = xstrndup((const char *)entry->fields, entry->name_size);
        survey->see_name(survey->context, name);
        survey->inflated = add_sizes(survey->inflated, entry->inflated);
        enum zip_flaw flaw = check_local(&directory->zip, entry, &extents[i]);
        if (flaw != ZIP_SOUND)
            return flaw;
    }
    if (at != directory->offset + directory->size)
        return ZIP_DAMAGED;
    extents[count] = (struct extent){ directory->offset, at };
    return check_extents(&directory->zip, extents, count + 1);
}
