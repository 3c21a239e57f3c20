#include "base/formats/digest.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/version.h>
#include <string.h>
#include <unistd.h>

/* Before Nettle 4, a hash's last step also takes the size of its result. */
#if NETTLE_VERSION_MAJOR >= 4
#define FINISH(step, context, size, sum) step(context, sum)
#else
#define FINISH(step, context, size, sum) step(context, size, sum)
#endif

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
    FINISH(sha256_digest, &copy, sizeof(digest.bytes), digest.bytes);
    return digest;
}

struct digest digest_of(const void *data, size_t size)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, data, size);
    return hasher_digest(&hasher);
}

struct digest digest_keyed(const struct digest *key, const void *data, size_t size)
{
    struct hmac_sha256_ctx context;
    struct digest digest;
    hmac_sha256_set_key(&context, sizeof(key->bytes), key->bytes);
    hmac_sha256_update(&context, size, data);
    FINISH(hmac_sha256_digest, &context, sizeof(digest.bytes), digest.bytes);
    return digest;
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

int digest_compare(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct digest));
}

struct digest_text digest_hex(struct digest digest)
{
    struct digest_text out = { "" };
    base16_encode_update(out.text, sizeof(digest.bytes), digest.bytes);
    return out;
}

bool digest_parse_hex(const char *hex, struct digest *digest)
{
    const size_t digits = 2 * sizeof(digest->bytes);
    size_t size = sizeof(digest->bytes);
    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    return strspn(hex, "0123456789abcdefABCDEF") == digits && !hex[digits] &&
           base16_decode_update(&decoder, &size, digest->bytes, digits, hex);
}

bool digest_parse(const char *text, struct digest *digest)
{
    static const char prefix[] = "sha256:";
    return text && strncmp(text, prefix, strlen(prefix)) == 0 &&
           digest_parse_hex(text + strlen(prefix), digest);
}

void sha1_finish(struct sha1_ctx *context, uint8_t sum[SHA1_DIGEST_SIZE])
{
    FINISH(sha1_digest, context, SHA1_DIGEST_SIZE, sum);
}

void sha1_with_prefix(const void *prefix, size_t prefix_size, const void *data, size_t size,
                      uint8_t sum[SHA1_DIGEST_SIZE])
{
    struct sha1_ctx context;
    sha1_init(&context);
    sha1_update(&context, prefix_size, prefix);
    sha1_update(&context, size, data);
    sha1_finish(&context, sum);
}
