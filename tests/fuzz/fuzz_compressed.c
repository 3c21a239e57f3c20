/* A compressed reply, cut anywhere. What passes is the start of the server's own bytes, and
 * inflates to no part of the secret. Input that starts with 0 is compressed first, in blocks of any
 * size. */
#include <string.h>
#include <sys/param.h>

#define ZLIB_CONST
#include <zlib.h>

#include "fuzz.h"
#include "helpers/egress/compressed.h"

#define SECRET "s3cret"
#define ROOM (1 << 20)

static void compress_in_blocks(const uint8_t *data, size_t size, size_t step, struct buffer *out)
{
    z_stream stream = { .next_out = (Bytef *)buffer_reserve(out, ROOM), .avail_out = ROOM };
    REQUIRE(deflateInit(&stream, (int)(step % 10)) == Z_OK);
    for (size_t at = 0; at < size; at += step) {
        stream.next_in = data + at;
        stream.avail_in = (uInt)MIN(step, size - at);
        deflate(&stream, at + step >= size ? Z_FINISH : step & 1 ? Z_BLOCK : Z_SYNC_FLUSH);
    }
    buffer_commit(out, stream.total_out);
    deflateEnd(&stream);
}

static size_t inflated_size(const struct buffer *passed)
{
    static Bytef plain[ROOM];
    z_stream stream = { (const Bytef *)passed->data, (uInt)passed->size, 0, plain, ROOM };
    REQUIRE(inflateInit(&stream) == Z_OK);
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return stream.total_out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer sent = { 0 }, passed = { 0 };
    AUTO_HTTP_HEAD struct http_head reply = { 0 };
    struct objection objection = { 0 };
    struct swaps swaps = { 0 };
    struct compressed *body = NULL;
    size_t step = size % 61 + 1;
    bool is_plain = size && size < 8192 && !*data;
    if (is_plain)
        compress_in_blocks(data, size, size % 23 + 1, &sent);
    else
        buffer_add(&sent, data, size);
    swaps_add(&swaps, SECRET, "shown");
    http_header_set(&reply, "Content-Encoding", "gzip");
    compressed_start(&reply, &body, &objection);
    for (size_t at = 0; at < sent.size && !objection.refusal; at += step)
        compressed_search(body, &swaps, sent.data + at, MIN(step, sent.size - at),
                          at + step >= sent.size, &passed, &objection);
    REQUIRE(objection.refusal ? passed.size < sent.size : passed.size == sent.size);
    REQUIRE(memcmp(buffer_text(&passed), buffer_text(&sent), passed.size) == 0);
    const uint8_t *secret = is_plain ? memmem(data, size, SECRET, strlen(SECRET)) : NULL;
    if (is_plain)
        REQUIRE(!objection.refusal == !swaps_found(&swaps, (const char *)data, size));
    if (secret)
        REQUIRE(inflated_size(&passed) <= (size_t)(secret - data));
    compressed_free(&body);
    swaps_free(&swaps);
    return 0;
}
