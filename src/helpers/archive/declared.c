#include "helpers/archive/declared.h"

#include <string.h>

#include "base/memory.h"

#define DEFLATE_BEST_RATIO 1032
#define XZ_EDGE ((uint64_t)12) /* a stream's header, and its footer */
#define XZ_LARGEST_INDEX ((uint64_t)1 << 20)
#define MOST_STREAMS 65536

/* The last four bytes give the last stream's size, modulo 4G. In a truncated file they are
 * arbitrary, so a size that deflate could not reach is ignored. */
static uint64_t gzip_trailer_size(const struct archive_source *source)
{
    unsigned char trailer[4];
    if (source->size < sizeof(trailer) ||
        !source_get(source, source->size - sizeof(trailer), trailer, sizeof(trailer)))
        return 0;
    uint64_t size = little_endian(trailer, sizeof(trailer));
    return size / DEFLATE_BEST_RATIO <= source->size ? size : 0;
}

static uint64_t xz_number(const unsigned char *index, size_t size, size_t *at)
{
    uint64_t number = 0;
    for (unsigned shift = 0; *at < size && shift < 63; shift += 7) {
        unsigned char byte = index[(*at)++];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* Adds the stream that ends at `end` to `*total`. Returns where it starts, or 0 if it cannot tell.
 */
static uint64_t add_xz_stream(const struct archive_source *source, uint64_t end, uint64_t *total)
{
    unsigned char footer[XZ_EDGE];
    if (end < 2 * XZ_EDGE || !source_get(source, end - XZ_EDGE, footer, sizeof(footer)))
        return 0;
    if (little_endian(footer + 8, 4) == 0)
        return end - 4; /* padding */
    uint64_t size = (little_endian(footer + 4, 4) + 1) * 4, length = 2 * XZ_EDGE + size;
    if (memcmp(footer + 10, "YZ", 2) != 0 || size > XZ_LARGEST_INDEX || length > end)
        return 0;
    AUTO_FREE unsigned char *index = xrealloc(NULL, size, 1);
    if (!source_get(source, end - XZ_EDGE - size, index, size) || index[0])
        return 0;
    size_t at = 1;
    for (uint64_t blocks = xz_number(index, size, &at); blocks && at < size; blocks--) {
        length = add_sizes(length, (xz_number(index, size, &at) + 3) / 4 * 4);
        *total = add_sizes(*total, xz_number(index, size, &at));
    }
    return length < end ? end - length : 0;
}

static uint64_t xz_size(const struct archive_source *source)
{
    uint64_t total = 0, end = source->size;
    for (unsigned i = 0; end && i < MOST_STREAMS; i++)
        end = add_xz_stream(source, end, &total);
    return total;
}

/* The first frame only: finding the next means walking the blocks, and zstd inflates quickly. */
static uint64_t zstd_size(const struct archive_source *source)
{
    static const size_t dictionary_widths[] = { 0, 1, 2, 4 }, size_widths[] = { 0, 2, 4, 8 };
    unsigned char header[18];
    if (!source_get(source, 0, header, sizeof(header)) || header[0] != 0x28)
        return 0;
    bool has_window = !(header[4] & 0x20);
    return little_endian(header + 5 + has_window + dictionary_widths[header[4] & 3],
                         size_widths[header[4] >> 6]);
}

uint64_t archive_declared_size(const struct archive_source *source, enum archive_kind kind)
{
    static uint64_t (*const sizers[ARCHIVE_KIND_COUNT])(const struct archive_source *) = {
        [ARCHIVE_GZIP] = gzip_trailer_size,
        [ARCHIVE_XZ] = xz_size,
        [ARCHIVE_ZSTD] = zstd_size,
    };
    return sizers[kind] ? sizers[kind](source) : 0;
}
