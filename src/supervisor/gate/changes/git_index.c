#include "supervisor/gate/changes/git_index.h"

#include <string.h>

#include "base/cursor.h"
#include "base/path.h"

#define HAS_MORE_FLAGS 0x4000

bool git_index_path(const char *path)
{
    return strcmp(path_name(path), "index") == 0 && glob_matches(".git", path);
}

static struct cursor take_hashed(struct cursor *rest, size_t size, struct hasher *hasher)
{
    struct cursor part = cursor_take(rest, size);
    hasher_add(hasher, part.at, part.left);
    return part;
}

static void take_entry(struct cursor *rest, uint32_t version, size_t id_size, struct hasher *hasher)
{
    size_t before = rest->left;
    cursor_take(rest, 24); /* two times, the device and the inode */
    take_hashed(rest, 4, hasher);
    cursor_take(rest, 12); /* the owner, the group and the size */
    take_hashed(rest, id_size, hasher);
    struct cursor flags = take_hashed(rest, 2, hasher);
    if (cursor_number(&flags, 2) & HAS_MORE_FLAGS)
        take_hashed(rest, 2, hasher);
    /* Version 4 starts a name with how much of the previous one to drop, seven bits to a byte. */
    for (bool more = version == 4; more;) {
        struct cursor byte = take_hashed(rest, 1, hasher);
        more = cursor_number(&byte, 1) & 0x80;
    }
    take_hashed(rest, strnlen((const char *)rest->at, rest->left) + 1, hasher);
    if (version < 4)
        cursor_take(rest, (8 - (before - rest->left) % 8) % 8);
}

static bool read_index(struct cursor rest, size_t id_size, struct digest *digest)
{
    struct hasher hasher;
    hasher_start(&hasher);
    uint32_t magic = cursor_number(&rest, 4), version = cursor_number(&rest, 4);
    if (magic != 0x44495243 || version < 2 || version > 4)
        return false;
    for (uint32_t left = cursor_number(&rest, 4); left && !rest.failed; left--)
        take_entry(&rest, version, id_size, &hasher);
    /* An extension whose name starts with a capital is optional, and most are caches. */
    while (rest.left > id_size) {
        const uint8_t *start = rest.at;
        struct cursor name = cursor_take(&rest, 4), body = cursor_counted(&rest, 4);
        if (!rest.failed && (*name.at < 'A' || *name.at > 'Z'))
            hasher_add(&hasher, start, 8 + body.left);
    }
    *digest = hasher_digest(&hasher);
    return !rest.failed && rest.left == id_size;
}

/* Only the repository's settings say whether its ids are SHA-1 or SHA-256, so both are tried. */
bool git_index_digest(const void *data, size_t size, struct digest *digest)
{
    struct cursor whole = { data, size, false };
    return read_index(whole, 20, digest) || read_index(whole, 32, digest);
}
