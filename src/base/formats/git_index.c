#include "base/formats/git_index.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/cursor.h"
#include "base/path.h"

#define HAS_MORE_FLAGS 0x4000

bool git_index_path(const char *path)
{
    return strcmp(path_name(path), "index") == 0 && glob_matches(".git", path);
}

struct reading {
    struct cursor rest;
    uint32_t version;
    size_t id_size;
    struct hasher hasher;
    char path[PATH_MAX]; /* of the latest entry; cut short if it is longer */
    size_t path_size;
    git_entry_visitor *visit; /* or NULL */
    void *context;
};

static struct cursor take_hashed(struct reading *reading, size_t size)
{
    struct cursor part = cursor_take(&reading->rest, size);
    hasher_add(&reading->hasher, part.at, part.left);
    return part;
}

/* Version 4 starts a name with how much of the previous one to drop, seven bits to a byte. */
static void take_path(struct reading *reading)
{
    size_t dropped = reading->version == 4 ? SIZE_MAX : reading->path_size;
    for (bool more = reading->version == 4; more;) {
        struct cursor byte = take_hashed(reading, 1);
        uint32_t bits = cursor_number(&byte, 1);
        dropped = (dropped + 1) << 7 | (bits & 0x7f);
        more = bits & 0x80;
    }
    size_t kept = reading->path_size - MIN(dropped, reading->path_size);
    size_t length = strnlen((const char *)reading->rest.at, reading->rest.left);
    struct cursor added = take_hashed(reading, length + 1);
    reading->path_size = MIN(kept + (added.left ? length : 0), sizeof(reading->path) - 1);
    memcpy(reading->path + kept, added.at, reading->path_size - kept);
    reading->path[reading->path_size] = '\0';
}

static void take_entry(struct reading *reading)
{
    struct cursor *rest = &reading->rest;
    size_t before = rest->left;
    cursor_take(rest, 24); /* two times, the device and the inode */
    take_hashed(reading, 4);
    cursor_take(rest, 12); /* the owner, the group and the size */
    struct cursor id = take_hashed(reading, reading->id_size);
    struct cursor flags = take_hashed(reading, 2);
    if (cursor_number(&flags, 2) & HAS_MORE_FLAGS)
        take_hashed(reading, 2);
    take_path(reading);
    if (reading->version < 4)
        cursor_take(rest, (8 - (before - rest->left) % 8) % 8);
    if (reading->visit)
        reading->visit(reading->context, reading->path, id);
}

static bool read_index(struct reading *reading, struct digest *digest)
{
    struct cursor *rest = &reading->rest;
    hasher_start(&reading->hasher);
    uint32_t magic = cursor_number(rest, 4);
    reading->version = cursor_number(rest, 4);
    if (magic != 0x44495243 || reading->version < 2 || reading->version > 4)
        return false;
    for (uint32_t left = cursor_number(rest, 4); left && !rest->failed; left--)
        take_entry(reading);
    /* An extension whose name starts with a capital is optional, and most are caches. */
    while (rest->left > reading->id_size) {
        const uint8_t *start = rest->at;
        struct cursor name = cursor_take(rest, 4), body = cursor_counted(rest, 4);
        if (!rest->failed && (*name.at < 'A' || *name.at > 'Z'))
            hasher_add(&reading->hasher, start, 8 + body.left);
    }
    *digest = hasher_digest(&reading->hasher);
    return !rest->failed && rest->left == reading->id_size;
}

/* Only the repository's settings say whether its ids are SHA-1 or SHA-256, so both are tried. Gives
 * the size of an id, or 0. */
static size_t try_both(const void *data, size_t size, struct digest *digest)
{
    static const size_t id_sizes[] = { 20, 32 };
    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++)
        if (read_index(&(struct reading){ { data, size, false }, .id_size = id_sizes[i] }, digest))
            return id_sizes[i];
    return 0;
}

bool git_index_digest(const void *data, size_t size, struct digest *digest)
{
    return try_both(data, size, digest) != 0;
}

void git_index_list(const void *data, size_t size, git_entry_visitor *visit, void *context)
{
    struct digest unused;
    struct reading reading = { { data, size, false },
                               .id_size = try_both(data, size, &unused),
                               .visit = visit,
                               .context = context };
    if (reading.id_size)
        read_index(&reading, &unused);
}
