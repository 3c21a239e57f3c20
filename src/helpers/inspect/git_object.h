/* git names an object by its hash, and does not check that when it checks a file out. So a new
 * object or pack that lies about a name replaces the bytes of a commit that is there already. */
#pragma once

#include "base/formats/digest.h"
#include "helpers/inspect/inspect.h"

#define GIT_FALSE_OBJECT "it does not hold the git objects that it claims to"

/* The id's size, 20 or 32, chooses the hash. */
struct object_hasher {
    size_t id_size;
    struct sha1_ctx sha1;
    struct hasher sha256;
};

struct object_hasher object_hasher_new(size_t id_size);
void object_hasher_add(struct object_hasher *hasher, const void *data, size_t size);
bool object_hasher_gives(struct object_hasher *hasher, const uint8_t *id);

/* Inflates the zlib stream at `offset` into the hasher and into `kept`; either may be NULL. Gives
 * its size, or -1 if it is damaged or larger than `most`. */
int64_t object_inflate(struct inspection *inspection, const struct subject *subject,
                       uint64_t offset, uint64_t most, struct object_hasher *hasher,
                       struct buffer *kept);

/* git_pack.c. An index comes just before its pack in a release, and is remembered until then. */
void git_pack_note_index(struct inspection *inspection, const struct subject *subject);
void git_pack_check(struct inspection *inspection, const struct subject *subject);
