/* Goes through one archive within the budget, and hands each member to a visitor. */
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/secrets/scanner.h"
#include "base/word_list.h"
#include "helpers/archive/declared.h"
#include "helpers/archive/zip_directory.h"
#include "helpers/inspect/archive.h"

/* Their writers put any mode on members, and their readers ignore it. */
#define MODELESS_ZIPS                                                                              \
    ".jar .war .ear .apk .docx .docm .xlsx .xlsm .pptx .pptm .odt .ods .odp .odg .epub"
#define SHORT_TAR_SUFFIXES ".tgz .tbz2 .txz .tzst"
#define COMPRESSION_SUFFIXES ".gz .bz2 .xz .zst " SHORT_TAR_SUFFIXES
#define AR_TABLES "/ // /SYM64/"
#define LEFTOVER_NAME "(data after its end)"
#define INFLATED_BLOCK ((size_t)64 << 10)

struct walk {
    struct inspection *inspection;
    const struct subject *subject;
    const struct member_visitor *visitor;
    uint64_t prepaid; /* charged as a compressed tar is inflated, so not again for its members */
    bool has_failed;
    struct archive_reader *reader; /* of the members */
    uint64_t members;
};

/* The first failure is the cause; the layers above it only repeat it. */
static int fail(struct walk *walk, const char *reason)
{
    if (!walk->has_failed && !inspection_found(walk->inspection, FINDING_BOMB))
        inspection_find(walk->inspection, FINDING_UNINSPECTED, "the archive cannot be read: %s",
                        reason);
    walk->has_failed = true;
    return -1;
}

static uint64_t unpaid(const struct walk *walk, uint64_t bytes)
{
    return bytes - MIN(bytes, walk->prepaid);
}

static bool goes_on(const struct walk *walk)
{
    return !walk->has_failed && !inspection_found(walk->inspection, FINDING_BOMB);
}

static ssize_t read_member(void *context, void *data, size_t size)
{
    struct walk *walk = context;
    struct error err;
    ssize_t got = archive_reader_read(walk->reader, data, size, &err);
    if (got < 0)
        return fail(walk, err.text);
    uint64_t due = unpaid(walk, (uint64_t)got);
    walk->prepaid -= (uint64_t)got - due;
    return inspection_spend(walk->inspection, due, 0) ? got : -1;
}

static void visit(struct walk *walk, const struct archive_member *member, member_reader *read,
                  void *context)
{
    if (!walk->visitor->visit(walk->inspection, walk->visitor, member, read, context))
        fail(walk, "its members cannot be passed on");
}

static void take_member(struct walk *walk, enum archive_kind kind, struct roster *roster,
                        struct archive_member member)
{
    struct inspection *inspection = walk->inspection;
    if ((kind == ARCHIVE_AR && list_has(AR_TABLES, member.name)) ||
        !roster_add(inspection, roster, &member))
        return;
    const struct roster_entry *entry = &roster->entries.items[roster->entries.count - 1];
    member.name = entry->name;
    member.target = entry->hard_target ? entry->hard_target : member.target;
    if (kind == ARCHIVE_AR || (kind == ARCHIVE_ZIP && subject_named(walk->subject, MODELESS_ZIPS)))
        member.mode &= ~(mode_t)0111;
    if (member.is_encrypted)
        member_find(inspection, FINDING_UNINSPECTED, member.name, "it is encrypted");
    else if (*member.name)
        visit(walk, &member, read_member, walk);
}

/* Returns where the archive ends in `source`. */
static uint64_t walk_members(struct walk *walk, const struct archive_source *source,
                             enum archive_kind kind)
{
    struct error err;
    struct archive_member member;
    struct roster roster = { 0 };
    AUTO_ARCHIVE_READER struct archive_reader *reader = archive_reader_open(source, kind, &err);
    int more = reader ? 1 : -1;
    walk->reader = reader;
    while (more > 0 && goes_on(walk) && (more = archive_reader_next(reader, &member, &err)) > 0) {
        walk->members++;
        if (inspection_spend(walk->inspection, 0, 1) &&
            inspection_affords(walk->inspection, unpaid(walk, member.size), 0))
            take_member(walk, kind, &roster, member);
    }
    walk->reader = NULL;
    if (more < 0)
        fail(walk, err.text);
    /* A static library holds objects of one name from several folders. */
    if (kind != ARCHIVE_AR)
        roster_judge(walk->inspection, &roster);
    roster_free(&roster);
    return reader ? archive_reader_position(reader) : 0;
}

/* Reads the headers alone. Damage is left for the walk to find. */
static bool affords_listing(struct walk *walk, const struct archive_source *source,
                            enum archive_kind kind)
{
    struct error err;
    struct archive_member member;
    AUTO_ARCHIVE_READER struct archive_reader *reader = archive_reader_open(source, kind, &err);
    uint64_t bytes = 0, entries = 0;
    while (reader && archive_reader_next(reader, &member, &err) > 0) {
        bytes = add_sizes(bytes, member.size);
        inspection_progress(walk->inspection, 512);
        if (!inspection_affords(walk->inspection, bytes, ++entries))
            return false;
    }
    return true;
}

static void see_zip_name(void *context, const char *name)
{
    inspection_progress(context, 512);
    judge_member_name(context, name);
}

static void walk_zip(struct walk *walk, const struct archive_source *file)
{
    static const struct {
        enum finding_kind kind;
        const char *detail;
    } flaws[] = {
        [ZIP_DAMAGED] = { FINDING_UNINSPECTED, "the zip's directory is damaged" },
        [ZIP_OVERLAPS] = { FINDING_BOMB, "entries of the zip overlap" },
        [ZIP_NAMES_DIFFER] = { FINDING_PATH, "an entry of the zip has two different names" },
        [ZIP_UNLISTED_ENTRY] = { FINDING_PATH, "the zip's directory leaves out an entry" },
    };
    struct inspection *inspection = walk->inspection;
    struct zip_directory directory;
    struct zip_survey survey = { .see_name = see_zip_name, .context = inspection };
    bool found = zip_directory_find(file, &directory);
    if (found && !inspection_affords(inspection, 0, directory.entries))
        return;
    enum zip_flaw flaw = found ? zip_directory_check(&directory, &survey) : ZIP_DAMAGED;
    if (flaw != ZIP_SOUND) {
        inspection_find(inspection, flaws[flaw].kind, "%s", flaws[flaw].detail);
    } else if (directory.entries && inspection_affords(inspection, survey.inflated, 0)) {
        walk_members(walk, &directory.zip, ARCHIVE_ZIP);
        if (walk->members != directory.entries)
            fail(walk, "its entries are not those of its directory");
    }
}

/* A source read as one member. Whoever gives the source charges for it. */
struct cursor {
    struct walk *walk;
    const struct archive_source *source;
    uint64_t offset;
};

static ssize_t read_on(void *context, void *data, size_t size)
{
    struct cursor *cursor = context;
    ssize_t got = source_read(cursor->source, cursor->offset, data, size);
    if (got < 0)
        return fail(cursor->walk, "its bytes cannot be read");
    cursor->offset += (uint64_t)got;
    return got;
}

static void visit_whole(struct cursor *cursor, const char *name)
{
    const struct archive_member member = { .name = name, .mode = S_IFREG | 0644 };
    if (inspection_spend(cursor->walk->inspection, 0, 1))
        visit(cursor->walk, &member, read_on, cursor);
}

/* Zeros after the end are padding. Anything else is a file that another reader may find. */
static void visit_leftover(struct walk *walk, const struct archive_source *source, uint64_t end)
{
    if (!walk->visitor->sees_leftovers || !goes_on(walk))
        return;
    struct cursor cursor = { walk, source, end };
    char block[4096];
    for (ssize_t got; (got = read_on(&cursor, block, sizeof(block))) > 0;) {
        inspection_progress(walk->inspection, (uint64_t)got);
        for (ssize_t i = 0; i < got; i++) {
            if (!block[i])
                continue;
            cursor.offset -= (uint64_t)(got - i);
            if (inspection_spend(walk->inspection, source->size - cursor.offset, 0))
                visit_whole(&cursor, LEFTOVER_NAME);
            return;
        }
    }
}

/* What a compressed file holds, as a stream whose latest block can be read again. */
struct inflated {
    struct walk *walk;
    struct archive_reader *reader;
    struct secret_scanner *scanner; /* for what lies between a tar's members, or NULL */
    uint64_t start;
    size_t size;
    bool has_ended;
    char block[INFLATED_BLOCK];
};

static int inflate_block(struct inflated *inflated)
{
    struct error err;
    ssize_t got = archive_reader_read(inflated->reader, inflated->block, INFLATED_BLOCK, &err);
    if (got < 0)
        return fail(inflated->walk, err.text);
    inflated->start += inflated->size;
    inflated->size = (size_t)got;
    inflated->has_ended = inflated->size < INFLATED_BLOCK;
    inflated->walk->prepaid += inflated->size;
    if (inflated->scanner)
        secret_scanner_add(inflated->scanner, inflated->block, inflated->size);
    return inspection_spend(inflated->walk->inspection, inflated->size, 0) ? 0 : -1;
}

static ssize_t read_inflated(void *context, uint64_t offset, void *data, size_t size)
{
    struct inflated *inflated = context;
    size_t done = 0;
    if (offset < inflated->start || !goes_on(inflated->walk))
        return -1;
    while (done < size) {
        uint64_t at = offset + done - inflated->start;
        if (at < inflated->size) {
            size_t part = MIN(size - done, inflated->size - (size_t)at);
            memcpy((char *)data + done, inflated->block + at, part);
            done += part;
        } else if (inflated->has_ended) {
            break;
        } else if (inflate_block(inflated) < 0) {
            return -1;
        }
    }
    return (ssize_t)done;
}

static void walk_inflated_tar(struct inflated *inflated, const struct archive_source *source)
{
    if (inflated->walk->visitor->sees_leftovers) {
        inflated->scanner = secret_scanner_new("");
        secret_scanner_add(inflated->scanner, inflated->block, inflated->size);
    }
    walk_members(inflated->walk, source, ARCHIVE_TAR);
    const char *kind = inflated->scanner ? secret_scanner_finish(inflated->scanner).kind : NULL;
    if (kind)
        inspection_find(inflated->walk->inspection, FINDING_SECRET, "%s in the tar", kind);
}

static char *inflated_name(const struct subject *subject)
{
    const char *name = path_name(subject->name), *dot = strrchr(name, '.');
    if (!dot || strspn(name, ".") > (size_t)(dot - name) ||
        !subject_named(subject, COMPRESSION_SUFFIXES))
        return xstrdup(name);
    return xformat("%.*s%s", (int)(dot - name), name,
                   subject_named(subject, SHORT_TAR_SUFFIXES) ? ".tar" : "");
}

/* A tar is walked as it is inflated, so that it needs no room and counts as one level. */
static void walk_inflated(struct inflated *inflated)
{
    const struct archive_source source = { read_inflated, inflated, 0, ARCHIVE_STREAM };
    if (inflate_block(inflated) < 0)
        return;
    if (archive_kinds(inflated->block, inflated->size) == 1U << ARCHIVE_TAR) {
        walk_inflated_tar(inflated, &source);
        return;
    }
    AUTO_FREE char *name = inflated_name(inflated->walk->subject);
    visit_whole(&(struct cursor){ inflated->walk, &source }, name);
}

static void walk_compressed(struct walk *walk, const struct archive_source *file,
                            enum archive_kind kind)
{
    if (!inspection_affords(walk->inspection, archive_declared_size(file, kind), 0))
        return;
    struct error err;
    struct archive_member member;
    AUTO_ARCHIVE_READER struct archive_reader *reader = archive_reader_open(file, kind, &err);
    int more = reader ? archive_reader_next(reader, &member, &err) : -1;
    if (more < 0) {
        fail(walk, err.text);
        return;
    }
    AUTO_FREE struct inflated *inflated = xcalloc(1, sizeof(*inflated));
    inflated->walk = walk;
    inflated->reader = reader;
    if (more)
        walk_inflated(inflated);
    uint64_t end = archive_reader_position(reader);
    if (!end)
        fail(walk, "it is not what its name says");
    visit_leftover(walk, file, end);
}

void walk_archive(struct inspection *inspection, const struct subject *subject,
                  enum archive_kind kind, const struct member_visitor *visitor)
{
    struct walk walk = { inspection, subject, visitor };
    const struct archive_source file = subject_source(subject);
    if (inspection->depth >= inspection->budget.depth) {
        inspection_find(inspection, FINDING_BOMB, "archives are nested deeper than --max-depth");
        return;
    }
    inspection->depth++;
    if (archive_is_compression(kind)) {
        walk_compressed(&walk, &file, kind);
    } else if (kind == ARCHIVE_ZIP) {
        walk_zip(&walk, &file);
    } else if (affords_listing(&walk, &file, kind)) {
        uint64_t end = walk_members(&walk, &file, kind);
        /* A 7z is not read in order, so where its reader stops says nothing. */
        visit_leftover(&walk, &file, kind == ARCHIVE_7Z ? file.size : end);
    }
    inspection->depth--;
}
