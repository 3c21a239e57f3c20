#include "helpers/inspect/git_object.h"

#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/path.h"
#include "supervisor/gate/git_paths.h"

struct object_hasher object_hasher_new(size_t id_size)
{
    struct object_hasher hasher = { id_size };
    sha1_init(&hasher.sha1);
    hasher_start(&hasher.sha256);
    return hasher;
}

void object_hasher_add(struct object_hasher *hasher, const void *data, size_t size)
{
    if (hasher->id_size == SHA1_DIGEST_SIZE)
        sha1_update(&hasher->sha1, size, data);
    else
        hasher_add(&hasher->sha256, data, size);
}

bool object_hasher_gives(struct object_hasher *hasher, const uint8_t *id)
{
    struct digest digest;
    if (hasher->id_size == SHA1_DIGEST_SIZE)
        sha1_finish(&hasher->sha1, digest.bytes);
    else
        digest = hasher_digest(&hasher->sha256);
    return memcmp(digest.bytes, id, hasher->id_size) == 0;
}

int64_t object_inflate(struct inspection *inspection, const struct subject *subject,
                       uint64_t offset, uint64_t most, struct object_hasher *hasher,
                       struct buffer *kept)
{
    static uint8_t packed[8192], plain[65536];
    z_stream stream = { 0 };
    uint64_t size = 0;
    int status = inflateInit(&stream);
    while (status == Z_OK && size <= most) {
        if (!stream.avail_in) {
            ssize_t got = subject_read(subject, offset, packed, sizeof(packed));
            stream.next_in = packed;
            stream.avail_in = got < 0 ? 0 : (unsigned)got;
            offset += stream.avail_in;
        }
        stream.next_out = plain;
        stream.avail_out = sizeof(plain);
        status = inflate(&stream, Z_NO_FLUSH);
        size_t made = sizeof(plain) - stream.avail_out;
        size += made;
        inspection_progress(inspection, made);
        if (hasher)
            object_hasher_add(hasher, plain, made);
        if (kept)
            buffer_add(kept, plain, made);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && size <= most ? (int64_t)size : -1;
}

/* The folder has the first two digits of the id. */
static void check_loose(struct inspection *inspection, const struct subject *subject)
{
    const char *name = path_name(subject->name);
    size_t length = strlen(name);
    char hex[65] = "";
    memset(hex, '0', sizeof(hex) - 1);
    memcpy(hex, name - 3, 2);
    memcpy(hex + 2, name, MIN(length, sizeof(hex) - 3));
    struct object_hasher hasher = object_hasher_new((length + 2) / 2);
    struct digest id;
    int64_t size = object_inflate(inspection, subject, 0, inspection->budget.bytes, &hasher, NULL);
    if (size < 0 || !digest_parse_hex(hex, &id) || !object_hasher_gives(&hasher, id.bytes))
        inspection_find(inspection, FINDING_AUTORUN, GIT_FALSE_OBJECT);
    /* One that is damaged may have cost as much as deflate can expand. */
    inspection_spend(
        inspection, size < 0 ? MIN(inspection->budget.bytes, subject->size * 1032) : (uint64_t)size,
        0);
}

void inspect_git_object(struct inspection *inspection, const struct subject *subject)
{
    enum git_file kind = git_file_kind(subject->name);
    if (kind == GIT_LOOSE_OBJECT)
        check_loose(inspection, subject);
    else if (kind == GIT_PACK_INDEX)
        git_pack_note_index(inspection, subject);
    else
        git_pack_check(inspection, subject);
}
