/* Compound files, which hold .doc, .xls and .ppt: the names in their directory, and the records of
 * a workbook or presentation that declare macros. */
#include <string.h>

#include "helpers/inspect/numbers.h"
#include "helpers/inspect/office.h"
#include "helpers/inspect/words.h"

#define LAST_SECTOR 0xfffffffaU
#define END_OF_CHAIN 0xfffffffeU
#define HEADER_TABLES 109
#define ENTRY_SIZE 128
/* A smaller stream lies in 64-byte pieces of the root's stream. */
#define SMALL_STREAM 4096
#define LARGEST_STREAM ((size_t)100 << 20)

static const struct {
    const char *names;
    enum finding_kind kind;
    const char *what;
} entry_rules[] = {
    { "VBA _VBA_PROJECT* Macros", FINDING_ACTIVE, "a VBA project" },
    { "\1Ole10Native Package", FINDING_ACTIVE, "an embedded file" },
    { "\3OCXNAME Ctls", FINDING_ACTIVE, "an ActiveX control" },
    { "\3ObjInfo \3LinkInfo", FINDING_ACTIVE, "an OLE object" },
    { "EncryptedPackage EncryptedSummary", FINDING_UNINSPECTED, "an encrypted document" },
};

struct compound {
    struct inspection *inspection;
    const struct subject *subject;
    uint64_t sector_size;
    VECTOR(uint64_t) tables; /* the sectors of the allocation table */
    struct buffer directory;
};

static uint64_t little(const struct buffer *data, uint64_t offset, size_t size)
{
    struct subject view = { .head = data->data, .head_size = data->size };
    return little_at(&view, offset, size);
}

static void list_tables(struct compound *file)
{
    uint64_t size = file->sector_size, sector = little_at(file->subject, 68, 4);
    uint64_t needed = file->subject->size / size / (size / 4) + 1;
    for (uint64_t i = 0; i < HEADER_TABLES; i++)
        *VECTOR_ADD(&file->tables) = little_at(file->subject, 76 + 4 * i, 4);
    while (sector <= LAST_SECTOR && file->tables.count < needed) {
        for (uint64_t at = 0; at < size - 4; at += 4)
            *VECTOR_ADD(&file->tables) = little_at(file->subject, (sector + 1) * size + at, 4);
        sector = little_at(file->subject, (sector + 2) * size - 4, 4);
    }
}

/* False if the chain loops or leaves the file. */
static bool read_chain(const struct compound *file, uint64_t sector, struct buffer *out)
{
    uint64_t size = file->sector_size, links = size / 4;
    while (sector <= LAST_SECTOR) {
        ssize_t got =
            subject_read(file->subject, (sector + 1) * size, buffer_reserve(out, size), size);
        if (got <= 0 || out->size > file->subject->size || out->size > LARGEST_STREAM ||
            sector / links >= file->tables.count ||
            !inspection_spend(file->inspection, (uint64_t)got, 0))
            return false;
        buffer_commit(out, (size_t)got);
        uint64_t table = file->tables.items[sector / links];
        sector = little_at(file->subject, (table + 1) * size + sector % links * 4, 4);
    }
    return sector == END_OF_CHAIN;
}

static bool read_stream(const struct compound *file, size_t entry, struct buffer *out)
{
    uint64_t sector = little(&file->directory, entry + 116, 4);
    if (little(&file->directory, entry + 120, 4) >= SMALL_STREAM)
        return read_chain(file, sector, out);
    AUTO_BUFFER struct buffer pieces = { 0 }, links = { 0 };
    if (!read_chain(file, little(&file->directory, 116, 4), &pieces) ||
        !read_chain(file, little_at(file->subject, 60, 4), &links))
        return false;
    for (; (sector + 1) * 64 <= pieces.size && out->size < SMALL_STREAM;
         sector = little(&links, sector * 4, 4))
        buffer_add(out, pieces.data + sector * 64, 64);
    return sector == END_OF_CHAIN;
}

static void inspect_workbook(struct inspection *inspection, const struct buffer *stream)
{
    enum {
        FILEPASS = 0x2f,
        BOUNDSHEET = 0x85,
        SUPBOOK = 0x1ae,
        BOF = 0x809
    };
    for (size_t at = 0; at + 4 <= stream->size; at += 4 + little(stream, at + 2, 2)) {
        uint64_t type = little(stream, at, 2);
        if (type == FILEPASS) {
            inspection_find(inspection, FINDING_UNINSPECTED, "an encrypted workbook");
            return;
        }
        if ((type == BOUNDSHEET && little(stream, at + 9, 1) == 1) ||
            (type == BOF && little(stream, at + 6, 2) == 0x40))
            inspection_find(inspection, FINDING_ACTIVE, "a macro sheet");
        /* The record for the workbook itself has four bytes, and no path. */
        if (type == SUPBOOK && little(stream, at + 2, 2) > 4)
            inspection_find(inspection, FINDING_ACTIVE, "a link to another document");
    }
}

/* The records in a container follow its header, so stepping into each one visits them all. */
static void inspect_presentation(struct inspection *inspection, const struct buffer *stream)
{
    enum {
        OLE_STORAGE = 0x1011
    };
    for (size_t at = 0; at + 8 <= stream->size;
         at += 8 + ((little(stream, at, 1) & 15) == 15 ? 0 : little(stream, at + 4, 4)))
        if (little(stream, at + 2, 2) == OLE_STORAGE)
            inspection_find(inspection, FINDING_ACTIVE, "a VBA project or OLE object");
}

/* A field starts with the character 0x13, in text of one or two bytes to a character. */
static void inspect_text(struct inspection *inspection, const struct buffer *stream)
{
    if (little(stream, 10, 2) & 0x100)
        inspection_find(inspection, FINDING_UNINSPECTED, "an encrypted document");
    for (size_t at = 0; at + 1 < stream->size; at++) {
        if (stream->data[at] != 0x13)
            continue;
        char field[40] = "";
        size_t width = stream->data[at + 1] ? 1 : 2;
        for (size_t i = 0; i < sizeof(field) - 1; i++)
            field[i] = (char)little(stream, at + (i + 1) * width, 1);
        /* "dde" alone turns up by chance in binary data, so a space is required too. */
        if (strchr(field, ' ') && field_danger(field))
            inspection_find(inspection, FINDING_ACTIVE, "%s", field_danger(field));
    }
}

static const struct {
    const char *name;
    void (*inspect)(struct inspection *inspection, const struct buffer *stream);
} stream_rules[] = {
    { "Workbook", inspect_workbook },
    { "Book", inspect_workbook },
    { "PowerPoint Document", inspect_presentation },
    { "WordDocument", inspect_text },
};

static bool inspect_entry(const struct compound *file, size_t entry)
{
    char name[33] = "";
    for (size_t i = 0; i < sizeof(name) - 1; i++)
        name[i] = file->directory.data[entry + 2 * i];
    for (size_t i = 0; i < ARRAY_LEN(entry_rules); i++)
        if (listed(entry_rules[i].names, name))
            inspection_find(file->inspection, entry_rules[i].kind, "%s", entry_rules[i].what);
    for (size_t i = 0; i < ARRAY_LEN(stream_rules); i++) {
        AUTO_BUFFER struct buffer stream = { 0 };
        if (!is_word(name, stream_rules[i].name))
            continue;
        if (!read_stream(file, entry, &stream))
            return false;
        stream_rules[i].inspect(file->inspection, &stream);
    }
    return true;
}

void inspect_compound_file(struct inspection *inspection, const struct subject *subject)
{
    uint64_t shift = little_at(subject, 30, 2);
    struct compound file = { inspection, subject, shift == 12 ? 4096 : 512 };
    list_tables(&file);
    bool sound = (shift == 9 || shift == 12) &&
                 read_chain(&file, little_at(subject, 48, 4), &file.directory);
    for (size_t entry = 0; sound && entry + ENTRY_SIZE <= file.directory.size; entry += ENTRY_SIZE)
        sound = inspect_entry(&file, entry);
    if (!sound)
        inspection_find(inspection, FINDING_UNINSPECTED, "a damaged or oversized compound file");
    free(file.tables.items);
    buffer_free(&file.directory);
}
