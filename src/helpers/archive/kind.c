#include "helpers/archive/kind.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define TAR_HEADER 512
#define TAR_CHECKSUM 148
#define TAR_CHECKSUM_SIZE 8
#define CPIO_TEXT_HEADER 76
#define CPIO_BINARY_HEADER 26

struct magic {
    size_t offset;
    const char *bytes;
    size_t size;
};

#define MAGIC(offset, bytes)                                                                       \
    {                                                                                              \
        offset, bytes, sizeof(bytes) - 1                                                           \
    }

static const struct {
    struct magic magic;
    enum archive_kind kind;
} readable[] = {
    { MAGIC(257, "ustar\0"), ARCHIVE_TAR }, { MAGIC(257, "ustar  \0"), ARCHIVE_TAR },
    { MAGIC(0, "PK\3\4"), ARCHIVE_ZIP },    { MAGIC(0, "7z\xbc\xaf\x27\x1c"), ARCHIVE_7Z },
    { MAGIC(0, "!<arch>\n"), ARCHIVE_AR },  { MAGIC(0, "\x1f\x8b\x08"), ARCHIVE_GZIP },
    { MAGIC(0, "\3757zXZ\0"), ARCHIVE_XZ }, { MAGIC(0, "\x28\xb5\x2f\xfd"), ARCHIVE_ZSTD },
};

static const struct {
    struct magic magic;
    const char *name;
} foreign[] = {
    { MAGIC(0, "Rar!\x1a\x07"), "rar" },
    { MAGIC(0, "MSCF\0\0\0\0"), "cab" },
    { MAGIC(0, "MSWIM\0\0\0"), "wim" },
    { MAGIC(0, "xar!\0"), "xar" },
    { MAGIC(0, "\xed\xab\xee\xdb"), "rpm" },
    { MAGIC(0, "\x04\x22\x4d\x18"), "lz4" },
    { MAGIC(0, "\x02\x21\x4c\x18"), "lz4" },
    { MAGIC(0, "LZIP\1"), "lzip" },
    { MAGIC(0, "\x89LZO\0"), "lzop" },
    { MAGIC(0, "\x5d\0\0\x80\0\xff\xff\xff\xff"), "lzma" },
    { MAGIC(0, "\x1f\x9d\x90"), "compress" },
    { MAGIC(0, "hsqs"), "squashfs" },
    { MAGIC(32768, "\1CD001\1"), "ISO 9660" },
};

static bool has(const char *head, size_t size, struct magic magic)
{
    return magic.offset + magic.size <= size && head[magic.offset] == *magic.bytes &&
           memcmp(head + magic.offset, magic.bytes, magic.size) == 0;
}

/* The oldest tars have no magic. Some of their writers sum signed bytes. */
static bool has_tar_checksum(const char *head, size_t size)
{
    if (size < TAR_HEADER)
        return false;
    char field[TAR_CHECKSUM_SIZE + 1] = "", *end;
    memcpy(field, head + TAR_CHECKSUM, TAR_CHECKSUM_SIZE);
    long stated = strtol(field, &end, 8), sum = 0, signed_sum = 0;
    if (stated <= 0 || (*end && *end != ' ') || !memchr(head, 0, TAR_HEADER))
        return false;
    for (size_t i = 0; i < TAR_HEADER; i++) {
        bool in_field = i >= TAR_CHECKSUM && i < TAR_CHECKSUM + TAR_CHECKSUM_SIZE;
        int byte = in_field ? ' ' : (unsigned char)head[i];
        sum += byte;
        signed_sum += byte < 128 ? byte : byte - 256;
    }
    return stated == sum || stated == signed_sum;
}

static bool is_text_cpio(const char *head, size_t size)
{
    if (size < CPIO_TEXT_HEADER || memcmp(head, "07070", 5) != 0)
        return false;
    for (size_t i = 0; i < CPIO_TEXT_HEADER; i++)
        if (!isxdigit((unsigned char)head[i]))
            return false;
    return memchr(head, 0, size) != NULL;
}

/* Two bytes of magic turn up by chance, so the first name must have its stated length too. */
static bool is_binary_cpio(const char *head, size_t size)
{
    if (size <= CPIO_BINARY_HEADER)
        return false;
    const unsigned char *bytes = (const unsigned char *)head;
    size_t low = bytes[0] == 0x71;
    return bytes[low] == 0xc7 && bytes[1 - low] == 0x71 &&
           strnlen(head + CPIO_BINARY_HEADER, size - CPIO_BINARY_HEADER) + 1 ==
               (size_t)(bytes[20 + low] | bytes[21 - low] << 8);
}

/* A block follows the level, or the end of an empty stream. */
static bool is_bzip2(const char *head, size_t size)
{
    return has(head, size, (struct magic)MAGIC(0, "BZh")) &&
           (has(head, size, (struct magic)MAGIC(4, "1AY&SY")) ||
            has(head, size, (struct magic)MAGIC(4, "\x17\x72\x45\x38\x50\x90")));
}

static bool is_skippable_zstd_frame(const char *head, size_t size)
{
    return has(head, size, (struct magic)MAGIC(1, "\x2a\x4d\x18")) && (*head & 0xf0) == 0x50;
}

unsigned archive_kinds(const char *head, size_t size)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < ARRAY_LEN(readable); i++)
        kinds |= (unsigned)has(head, size, readable[i].magic) << readable[i].kind;
    kinds |= (unsigned)has_tar_checksum(head, size) << ARCHIVE_TAR;
    kinds |= (unsigned)(is_text_cpio(head, size) || is_binary_cpio(head, size)) << ARCHIVE_CPIO;
    kinds |= (unsigned)is_bzip2(head, size) << ARCHIVE_BZIP2;
    kinds |= (unsigned)is_skippable_zstd_frame(head, size) << ARCHIVE_ZSTD;
    return kinds;
}

const char *archive_foreign_kind(const char *head, size_t size)
{
    for (size_t i = 0; i < ARRAY_LEN(foreign); i++)
        if (has(head, size, foreign[i].magic))
            return foreign[i].name;
    return NULL;
}
