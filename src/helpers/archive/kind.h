/* Telling archives and compressed files by their first bytes. It needs no library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum archive_kind {
    ARCHIVE_TAR,
    ARCHIVE_ZIP,
    ARCHIVE_7Z,
    ARCHIVE_CPIO,
    ARCHIVE_AR,
    /* These hold one stream of bytes. */
    ARCHIVE_GZIP,
    ARCHIVE_BZIP2,
    ARCHIVE_XZ,
    ARCHIVE_ZSTD,
    ARCHIVE_KIND_COUNT,
};

static inline bool archive_is_compression(enum archive_kind kind)
{
    return kind >= ARCHIVE_GZIP;
}

/* A bit for each kind that starts so. There can be two, since a tar starts with any name. */
unsigned archive_kinds(const char *head, size_t size);
/* The name of an archive format that starts so and that reader.h does not read, or NULL. */
const char *archive_foreign_kind(const char *head, size_t size);
