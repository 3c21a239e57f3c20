/* SHA-256, and SHA-1 for the formats that ask for it. */
#pragma once

#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdbool.h>

struct digest {
    uint8_t bytes[SHA256_DIGEST_SIZE];
};

struct digest_text {
    char text[2 * SHA256_DIGEST_SIZE + 1];
};

struct hasher {
    struct sha256_ctx context;
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *data, size_t size);
/* The digest so far. */
struct digest hasher_digest(const struct hasher *hasher);

struct digest digest_of(const void *data, size_t size);
/* HMAC */
struct digest digest_keyed(const struct digest *key, const void *data, size_t size);
/* Hashes a file from its start. -1 with errno set on failure. */
int digest_of_file(int fd, struct digest *digest);
bool digest_equal(const struct digest *first, const struct digest *second);
/* For qsort() and bsearch(). */
int digest_compare(const void *first, const void *second);
struct digest_text digest_hex(struct digest digest);
/* Both take exactly 64 hex digits; the second, after "sha256:". Its text may be NULL. */
bool digest_parse_hex(const char *hex, struct digest *digest);
bool digest_parse(const char *text, struct digest *digest);

void sha1_finish(struct sha1_ctx *context, uint8_t sum[SHA1_DIGEST_SIZE]);
/* The SHA-1 of `prefix` followed by `data`. */
void sha1_with_prefix(const void *prefix, size_t prefix_size, const void *data, size_t size,
                      uint8_t sum[SHA1_DIGEST_SIZE]);
