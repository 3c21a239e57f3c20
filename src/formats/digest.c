#include "formats/digest.h"

#include <errno.h>
#include <nettle/base16.h>
#include <string.h>
#include <unistd.h>

void hasher_start(struct hasher *hasher)
{
    sha256_init(&hasher->context);
}

void hasher_add(struct hasher *hasher, const void *data, size_t size)
{
    if (size)
        sha256_update(&hasher->context, size, data);
}

struct digest hasher_digest(const struct hasher *hasher)
{
    struct sha256_ctx copy = hasher->context;
    struct digest digest;
    sha256_digest(&copy, sizeof(digest.bytes), digest.bytes);
    return digest;
}

struct digest digest_of(const void *data, size_t size)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, data, size);
    return hasher_digest(&hasher);
}

int digest_of_file(int fd, struct digest *digest)
{
    char block[65536];
    struct hasher hasher;
    hasher_start(&hasher);
    ssize_t got;
    for (off_t at = 0; (got = TEMP_FAILURE_RETRY(pread(fd, block, sizeof(block), at))) > 0;
         at += got)
        hasher_add(&hasher, block, (size_t)got);
    *digest = hasher_digest(&hasher);
    return got < 0 ? -1 : 0;
}

bool digest_equal(const struct digest *first, const struct digest *second)
{
    return memcmp(first->bytes, second->bytes, sizeof(first->bytes)) == 0;
}

struct digest_text digest_hex(struct digest digest)
{
    struct digest_text out = { "" };
    base16_encode_update(out.text, sizeof(digest.bytes), digest.bytes);
    return out;
}
