#include "helpers/archive/reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <sys/param.h>

#define BLOCK ((size_t)64 << 10)

struct archive_reader {
    struct archive *library;
    const struct archive_source *source;
    uint64_t offset;
    uint64_t sparse_left; /* of the member, if it may end in a hole */
    bool member_has_ended, failed_to_start;
    char block[BLOCK];
};

/* Without this option, whatever follows a tar's end marker would go unseen. */
static int support_tar(struct archive *library)
{
    int result = archive_read_support_format_tar(library);
    return result ? result : archive_read_set_options(library, "tar:read_concatenated_archives");
}

/* Only one format and one filter are ever on, so libarchive cannot choose another reading or peel
 * a second layer unseen. A filter that would run a program answers with a warning, which fails. */
static const struct {
    int (*support)(struct archive *library);
    int filter;
} readings[ARCHIVE_KIND_COUNT] = {
    [ARCHIVE_TAR] = { support_tar },
    [ARCHIVE_ZIP] = { archive_read_support_format_zip_seekable },
    [ARCHIVE_7Z] = { archive_read_support_format_7zip },
    [ARCHIVE_CPIO] = { archive_read_support_format_cpio },
    [ARCHIVE_AR] = { archive_read_support_format_ar },
    [ARCHIVE_GZIP] = { archive_read_support_format_raw, ARCHIVE_FILTER_GZIP },
    [ARCHIVE_BZIP2] = { archive_read_support_format_raw, ARCHIVE_FILTER_BZIP2 },
    [ARCHIVE_XZ] = { archive_read_support_format_raw, ARCHIVE_FILTER_XZ },
    [ARCHIVE_ZSTD] = { archive_read_support_format_raw, ARCHIVE_FILTER_ZSTD },
};

void archive_reader_prepare(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
}

static la_ssize_t on_read(struct archive *library, void *context, const void **data)
{
    struct archive_reader *reader = context;
    ssize_t got = source_read(reader->source, reader->offset, reader->block, BLOCK);
    if (got < 0)
        archive_set_error(library, EIO, "its bytes cannot be read");
    else
        reader->offset += (uint64_t)got;
    *data = reader->block;
    return got;
}

static la_int64_t on_seek(struct archive *library, void *context, la_int64_t offset, int whence)
{
    (void)library;
    struct archive_reader *reader = context;
    uint64_t from = whence == SEEK_END ? reader->source->size : reader->offset;
    uint64_t to = (whence == SEEK_SET ? 0 : from) + (uint64_t)offset;
    if (to > reader->source->size)
        return ARCHIVE_FATAL;
    reader->offset = to;
    return (la_int64_t)to;
}

static la_int64_t on_skip(struct archive *library, void *context, la_int64_t size)
{
    (void)library;
    struct archive_reader *reader = context;
    uint64_t skipped = MIN((uint64_t)size, reader->source->size - reader->offset);
    reader->offset += skipped;
    return (la_int64_t)skipped;
}

static const char *complaint(const struct archive_reader *reader)
{
    const char *text = archive_error_string(reader->library);
    return text ? text : "it is damaged";
}

static int fail(const struct archive_reader *reader, struct error *err)
{
    const char *text = complaint(reader);
    return error_set(err, "%.*s", (int)strcspn(text, "\n"), text);
}

static bool start(struct archive_reader *reader, enum archive_kind kind)
{
    struct archive *library = reader->library;
    if (readings[kind].support(library) != ARCHIVE_OK)
        return false;
    if (archive_is_compression(kind) &&
        (archive_read_support_format_empty(library) != ARCHIVE_OK ||
         archive_read_append_filter(library, readings[kind].filter) != ARCHIVE_OK))
        return false;
    if (reader->source->size != ARCHIVE_STREAM) {
        archive_read_set_seek_callback(library, on_seek);
        archive_read_set_skip_callback(library, on_skip);
    }
    archive_read_set_read_callback(library, on_read);
    archive_read_set_callback_data(library, reader);
    int result = archive_read_open1(library);
    reader->failed_to_start = archive_is_compression(kind) && archive_error_string(library);
    return result == ARCHIVE_OK;
}

struct archive_reader *archive_reader_open(const struct archive_source *source,
                                           enum archive_kind kind, struct error *err)
{
    struct archive_reader *reader = xcalloc(1, sizeof(*reader));
    reader->source = source;
    reader->library = archive_read_new();
    if (!reader->library)
        abort();
    if (!start(reader, kind)) {
        fail(reader, err);
        archive_reader_close(&reader);
    }
    return reader;
}

static bool has_capabilities(struct archive_entry *entry)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (strcmp(name, "security.capability") == 0)
            return true;
    return false;
}

static struct archive_member describe(struct archive_entry *entry)
{
    const char *hard_link = archive_entry_hardlink(entry);
    mode_t mode = archive_entry_mode(entry);
    return (struct archive_member){
        .name = archive_entry_pathname(entry),
        .target = hard_link ? hard_link : archive_entry_symlink(entry),
        .mode = mode & AE_IFMT ? mode : mode | AE_IFREG,
        .size = (uint64_t)archive_entry_size(entry),
        .modified = archive_entry_mtime(entry),
        .is_hard_link = hard_link != NULL,
        .is_encrypted = archive_entry_is_encrypted(entry),
        .has_capabilities = has_capabilities(entry),
    };
}

int archive_reader_next(struct archive_reader *reader, struct archive_member *member,
                        struct error *err)
{
    struct archive_entry *entry;
    int result = archive_read_next_header(reader->library, &entry);
    /* A stream that fails before its first byte passes for an empty one. */
    if (result == ARCHIVE_EOF)
        return reader->failed_to_start ? error_set(err, "it is cut short or damaged") : 0;
    /* A name in an older encoding comes as its bytes, with a warning. */
    if (result != ARCHIVE_OK && (result != ARCHIVE_WARN || !strstr(complaint(reader), "converted")))
        return fail(reader, err);
    *member = describe(entry);
    if (!member->name || ((member->mode & AE_IFMT) == AE_IFLNK && !member->target))
        return error_set(err, "a name in it cannot be read");
    reader->sparse_left = archive_entry_sparse_count(entry) ? member->size : 0;
    reader->member_has_ended = false;
    return 1;
}

ssize_t archive_reader_read(struct archive_reader *reader, void *data, size_t size,
                            struct error *err)
{
    la_ssize_t got = reader->member_has_ended ? 0 : archive_read_data(reader->library, data, size);
    if (got < 0)
        return fail(reader, err);
    /* libarchive stops short before a last hole, and then may or may not give it. */
    reader->member_has_ended = (size_t)got < size;
    reader->sparse_left -= MIN(reader->sparse_left, (uint64_t)got);
    size_t hole = (size_t)MIN(reader->sparse_left, size - (size_t)got);
    memset((char *)data + got, 0, hole);
    reader->sparse_left -= hole;
    return got + (ssize_t)hole;
}

uint64_t archive_reader_position(const struct archive_reader *reader)
{
    return (uint64_t)archive_filter_bytes(reader->library, -1);
}

void archive_reader_close(struct archive_reader **reader)
{
    if (*reader)
        archive_read_free((*reader)->library);
    free(*reader);
    *reader = NULL;
}
