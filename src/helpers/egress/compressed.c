#include "helpers/egress/compressed.h"

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/units.h"

/* Compressors end a block after a megabyte at most. */
#define MOST_WAITING (8 * MIB)
#define PIECE (32 << 10)
/* The largest window, after a header of either gzip or zlib. */
#define EITHER_HEADER (MAX_WBITS + 32)
/* In z_stream's data_type. */
#define AT_END_OF_BLOCK 128
#define UNUSED_BITS 63

/* Counted from the start of the body. */
struct place {
    uint64_t compressed, plain;
};

struct compressed {
    z_stream stream;
    bool within_stream;
    struct place read;
    struct place block_end; /* the next that may pass; none if it is not beyond `cleared` */
    uint64_t cleared;       /* the bytes of the body that may pass */
    struct buffer waiting;  /* the last bytes of the body, which have not passed */
    struct buffer tail;     /* the last inflated bytes, which could start a real value */
};

void compressed_restrict(struct http_head *request, bool gzip_too)
{
    const char *accepted = http_header(request, "Accept-Encoding", NULL);
    const char *gzip = gzip_too && accepted ? strcasestr(accepted, "gzip") : NULL;
    AUTO_FREE char *with_weight = gzip ? xstrndup(gzip, strcspn(gzip, ",")) : NULL;
    http_header_set(request, "Accept-Encoding", gzip ? with_weight : "identity");
    http_header_set(request, "TE", NULL);
    http_header_set(request, "Sec-WebSocket-Extensions", NULL);
}

int compressed_start(const struct http_head *reply, struct compressed **body,
                     struct objection *objection)
{
    size_t count;
    const char *coding = http_header(reply, "Content-Encoding", &count);
    if (!coding || (count == 1 && (!*coding || strcasecmp(coding, "identity") == 0)))
        return 0;
    if (count > 1 || (strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "x-gzip") != 0 &&
                      strcasecmp(coding, "deflate") != 0))
        return object(objection, REFUSAL_COMPRESSED, "a reply is not in one of gzip and deflate");
    *body = xcalloc(1, sizeof(**body));
    if (inflateInit2(&(*body)->stream, EITHER_HEADER) != Z_OK)
        abort();
    return 0;
}

static void clear_block_if_searched(struct compressed *body)
{
    if (body->block_end.compressed > body->cleared &&
        body->block_end.plain <= body->read.plain - body->tail.size)
        body->cleared = body->block_end.compressed;
}

/* Only whole blocks pass, since the table at a block's start tells which characters it holds. A
 * byte that is shared with the next block waits for that one. */
static void note_block_end(struct compressed *body)
{
    bool shares_byte = body->within_stream && body->stream.data_type & UNUSED_BITS;
    if (body->block_end.compressed <= body->cleared || !body->tail.size)
        body->block_end = (struct place){ body->read.compressed - shares_byte, body->read.plain };
    clear_block_if_searched(body);
}

/* Returns whether to go on with what it was given, or -1. */
static int inflate_piece(struct compressed *body, const struct swaps *swaps,
                         struct objection *objection)
{
    z_stream *stream = &body->stream;
    uInt given = stream->avail_in;
    stream->next_out = (Bytef *)buffer_reserve(&body->tail, PIECE);
    stream->avail_out = PIECE;
    int result = inflate(stream, Z_BLOCK);
    if (result == Z_BUF_ERROR)
        return 0;
    if (result != Z_OK && result != Z_STREAM_END)
        return object(objection, REFUSAL_COMPRESSED, "a compressed reply cannot be inflated");
    buffer_commit(&body->tail, PIECE - stream->avail_out);
    body->read.compressed += given - stream->avail_in;
    body->read.plain += PIECE - stream->avail_out;
    body->within_stream = result != Z_STREAM_END;
    if (swaps_found(swaps, body->tail.data, body->tail.size))
        return object(objection, REFUSAL_COMPRESSED, "a compressed reply holds the credential");
    buffer_drop(&body->tail,
                body->tail.size - swaps_unsettled(swaps, body->tail.data, body->tail.size));
    clear_block_if_searched(body);
    if (!body->within_stream || stream->data_type & AT_END_OF_BLOCK)
        note_block_end(body);
    /* gzip allows one stream after another. */
    return body->within_stream || inflateReset(stream) == Z_OK;
}

int compressed_search(struct compressed *body, const struct swaps *swaps, const char *data,
                      size_t size, bool is_end, struct buffer *out, struct objection *objection)
{
    uint64_t passed = body->cleared;
    buffer_add(&body->waiting, data, size);
    body->stream.next_in = (const Bytef *)data;
    body->stream.avail_in = (uInt)size;
    for (int more = 1; more;)
        if ((more = inflate_piece(body, swaps, objection)) < 0)
            return -1;
    if (is_end && body->within_stream)
        return object(objection, REFUSAL_COMPRESSED, "a compressed reply is not whole");
    if (is_end)
        body->cleared = body->read.compressed;
    buffer_add(out, body->waiting.data, (size_t)(body->cleared - passed));
    buffer_drop(&body->waiting, (size_t)(body->cleared - passed));
    if (body->waiting.size > MOST_WAITING)
        return object(objection, REFUSAL_COMPRESSED, "a compressed reply has a block of over 8M");
    return 0;
}

void compressed_free(struct compressed **body)
{
    if (!*body)
        return;
    inflateEnd(&(*body)->stream);
    buffer_free(&(*body)->waiting);
    buffer_free(&(*body)->tail);
    free(*body);
    *body = NULL;
}
