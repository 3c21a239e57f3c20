/* Where an archive's bytes come from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The size of a source that is only read forwards. */
#define ARCHIVE_STREAM UINT64_MAX

struct archive_source {
    /* Like pread(): short only at the end, -1 on failure. */
    ssize_t (*read)(void *context, uint64_t offset, void *data, size_t size);
    void *context;
    uint64_t start; /* of the archive, in what `read` gives */
    uint64_t size;  /* from there */
};

ssize_t source_read(const struct archive_source *source, uint64_t offset, void *data, size_t size);
/* Whether all of these bytes could be read. */
bool source_get(const struct archive_source *source, uint64_t offset, void *data, size_t size);

/* A number of up to 8 bytes, the lowest first. */
uint64_t little_endian(const unsigned char *bytes, size_t size);
/* Stops at UINT64_MAX, so that declared sizes cannot wrap around to a small sum. */
uint64_t add_sizes(uint64_t first, uint64_t second);
