/* Walks one layer of an archive with libarchive. It opens and writes nothing, and judges no name.
 */
#pragma once

#include "base/error.h"
#include "helpers/archive/kind.h"
#include "helpers/archive/source.h"

/* Its texts hold until the next member. A compressed file has one member, with no useful name. */
struct archive_member {
    const char *name;
    const char *target; /* of a link, else NULL */
    mode_t mode;        /* type and permissions */
    uint64_t size;      /* as declared, with the holes of a sparse file; 0 if unknown */
    int64_t modified;   /* in seconds since 1970 */
    bool is_hard_link, is_encrypted, has_capabilities;
};

struct archive_reader;

#define AUTO_ARCHIVE_READER __attribute__((cleanup(archive_reader_close)))

/* Makes names come as UTF-8. It loads a locale, so call it while files can still be opened. */
void archive_reader_prepare(void);

/* `source` must outlive the reader. A zip or a 7z cannot be read from a stream. */
struct archive_reader *archive_reader_open(const struct archive_source *source,
                                           enum archive_kind kind, struct error *err);
/* 1 with a member, 0 at the end, -1 if the archive is damaged. */
int archive_reader_next(struct archive_reader *reader, struct archive_member *member,
                        struct error *err);
/* The member's bytes: short only at their end, -1 on failure. */
ssize_t archive_reader_read(struct archive_reader *reader, void *data, size_t size,
                            struct error *err);
/* How much of the source has been used. At the end, this is where other data may start. */
uint64_t archive_reader_position(const struct archive_reader *reader);
void archive_reader_close(struct archive_reader **reader);
