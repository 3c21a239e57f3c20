/* POST /files: one file as the body, or several as a form. The bytes are passed on as they come. */
#include <ctype.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/fd.h"
#include "base/file_commands.h"
#include "base/formats/json_text.h"
#include "base/frame.h"
#include "base/text.h"
#include "helpers/http/calls.h"
#include "helpers/http/names.h"

#define BLOCK (64 * KIB)
#define METADATA_HEADER "X-Metadata-"
#define LONGEST_METADATA 4096
#define LONGEST_METADATA_KEY 246
#define GZIP_WINDOW (16 + MAX_WBITS)

struct upload {
    struct exchange *exchange;
    struct MHD_PostProcessor *form; /* or NULL */
    z_stream *inflater;             /* or NULL */
    bool is_inflated;               /* the compressed stream is whole so far */
    struct strings metadata;
    size_t metadata_size;
    struct call call;
    char *path;    /* of the file that is being written; or NULL */
    bool is_empty; /* that file, so far */
    uint64_t inflated;
    struct buffer frames;
    json_t *written;
};

/* Without its last frame the runner removes the unfinished file, which takes it a moment. */
static void upload_close(void *state)
{
    struct upload *upload = state;
    upload->exchange = NULL;
    if (upload->form)
        MHD_destroy_post_processor(upload->form);
    close_fd(&upload->call.input_fd);
    while (upload->call.fd >= 0 && !upload->call.is_over &&
           call_step(&upload->call, (struct call_wait){ -1, HEAD_MS }, NULL))
        continue;
    call_close(&upload->call);
    if (upload->inflater)
        inflateEnd(upload->inflater);
    free(upload->inflater);
    free(upload->path);
    strings_free(&upload->metadata);
    buffer_free(&upload->frames);
    json_decref(upload->written);
}

static int finish_file(struct upload *upload)
{
    AUTO_FREE char *doing = xformat("write %s", upload->path);
    json_auto_t *entries = json_array();
    upload->frames.size = 0;
    frame_add(&upload->frames, 0, NULL, 0);
    if (file_finish(upload->exchange, &upload->call, &upload->frames, doing, entries) < 0)
        return -1;
    const json_t *entry = json_array_get(entries, 0);
    json_t *metadata = json_object_get(entry, "metadata");
    json_array_append_new(upload->written,
                          json_pack("{sO* ss sO* sO*}", "name", json_object_get(entry, "name"),
                                    "type", "file", "path", json_object_get(entry, "path"),
                                    "metadata", json_object_size(metadata) ? metadata : NULL));
    call_close(&upload->call);
    free(upload->path);
    upload->path = NULL;
    return 0;
}

static int begin_file(struct upload *upload, const char *given)
{
    struct exchange *exchange = upload->exchange;
    if (upload->path && finish_file(upload) < 0)
        return -1;
    if (!given || !*given || !utf8_valid(given, strlen(given)))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      "the file has no path, or one that is not UTF-8");
    if (json_array_size(upload->written) >= MOST_VALUES)
        return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "one request may hold at most %d files",
                      MOST_VALUES);
    upload->path = path_for(exchange, given);
    return upload->path
               ? file_start(exchange, "write", upload->path, &upload->metadata, &upload->call)
               : -1;
}

/* If the runner stopped reading, its status says why. A file that lacks a piece is never finished.
 */
static int add_bytes(struct upload *upload, const char *data, size_t size)
{
    struct exchange *exchange = upload->exchange;
    for (size_t piece; size; data += piece, size -= piece) {
        piece = MIN(size, LONGEST_FILE_FRAME);
        upload->frames.size = 0;
        frame_add(&upload->frames, 0, data, piece);
        if (write_for_client(upload->call.input_fd, upload->frames.data, upload->frames.size,
                             exchange->client_fd))
            continue;
        AUTO_FREE char *doing = xformat("write %s", upload->path);
        json_auto_t *entries = json_array();
        if (file_finish(exchange, &upload->call, NULL, doing, entries) == 0)
            reply_refusal(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot %s", doing);
        return -1;
    }
    return 0;
}

static enum MHD_Result take_part(void *context, enum MHD_ValueKind kind, const char *key,
                                 const char *file_name, const char *type, const char *coding,
                                 const char *data, uint64_t offset, size_t size)
{
    (void)kind;
    (void)type;
    (void)coding;
    struct upload *upload = context;
    if (!upload->exchange || upload->exchange->response)
        return MHD_NO;
    if (!key || strcmp(key, "file") != 0)
        return MHD_YES;
    const char *given = exchange_query(upload->exchange, "path");
    AUTO_FREE char *name =
        given && *given ? xstrdup(given) : form_file_name(file_name ? file_name : "");
    AUTO_FREE char *path = offset ? NULL : served_path(name);
    /* A part's first piece can be empty, and then its second starts at 0 too. */
    bool goes_on =
        offset || (upload->is_empty && path && upload->path && strcmp(path, upload->path) == 0);
    upload->is_empty = !offset && !size;
    return (goes_on || begin_file(upload, name) == 0) && add_bytes(upload, data, size) == 0
               ? MHD_YES
               : MHD_NO;
}

static int take_plain(struct upload *upload, const char *data, size_t size)
{
    if (!upload->form)
        return add_bytes(upload, data, size);
    if (MHD_post_process(upload->form, data, size) == MHD_YES)
        return 0;
    return upload->exchange->response
               ? -1
               : refuse(upload->exchange, MHD_HTTP_BAD_REQUEST, "the form is malformed");
}

static int take_body(struct exchange *exchange, const char *data, size_t size)
{
    struct upload *upload = exchange->state;
    z_stream *stream = upload->inflater;
    if (!stream)
        return take_plain(upload, data, size);
    AUTO_FREE char *block = xcalloc(1, BLOCK);
    stream->next_in = (Bytef *)data;
    stream->avail_in = (uInt)size;
    do {
        if (upload->is_inflated)
            inflateReset(stream);
        stream->next_out = (Bytef *)block;
        stream->avail_out = BLOCK;
        int status = inflate(stream, Z_NO_FLUSH);
        upload->is_inflated = status == Z_STREAM_END;
        upload->inflated += BLOCK - stream->avail_out;
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the body is not gzip");
        if (upload->inflated > exchange->most_received)
            return refuse(exchange, MHD_HTTP_INSUFFICIENT_STORAGE,
                          "the body holds more than the sandbox has room for");
        if (take_plain(upload, block, BLOCK - stream->avail_out) < 0)
            return -1;
    } while (stream->avail_in || (!stream->avail_out && !upload->is_inflated));
    return 0;
}

static enum MHD_Result take_metadata(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    struct upload *upload = context;
    if (strncasecmp(name, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
        return MHD_YES;
    char *pair = xformat("%s=%s", name + strlen(METADATA_HEADER), value ? value : "");
    size_t key_length = strcspn(pair, "=");
    bool is_sound = key_length && key_length <= LONGEST_METADATA_KEY;
    for (size_t i = 0; pair[i]; i++) {
        is_sound &= pair[i] >= ' ' && pair[i] <= '~';
        pair[i] = (char)(i < key_length ? tolower((unsigned char)pair[i]) : pair[i]);
    }
    upload->metadata_size +=
        is_sound ? strlen(pair) + strlen(METADATA_PREFIX) - 1 : LONGEST_METADATA + 1;
    strings_take(&upload->metadata, pair);
    return MHD_YES;
}

static int begin_body(struct exchange *exchange)
{
    struct upload *upload = exchange_keep(exchange, sizeof(*upload), upload_close);
    *upload = (struct upload){ exchange, .call = NO_CALL, .written = json_array() };
    const char *type = exchange_header(exchange, "Content-Type"),
               *coding = exchange_header(exchange, "Content-Encoding");
    const char *length = exchange_header(exchange, "Content-Length");
    uint64_t disk = exchange->box->limits.of[LIMIT_DISK];
    exchange->most_received = disk + MIB;
    if (length && strtoull(length, NULL, 10) > exchange->most_received)
        return refuse(exchange, MHD_HTTP_INSUFFICIENT_STORAGE,
                      "the upload is past the sandbox's disk limit (%s)",
                      amount_format(disk, UNIT_BYTES).text);
    MHD_get_connection_values(exchange->http, MHD_HEADER_KIND, take_metadata, upload);
    if (upload->metadata_size > LONGEST_METADATA)
        return refuse(
            exchange, MHD_HTTP_BAD_REQUEST,
            "a file's metadata is printable ASCII, with keys of at most %d bytes, and %d in all",
            LONGEST_METADATA_KEY, LONGEST_METADATA);
    if (coding && strcasecmp(coding, "identity") != 0) {
        upload->inflater = xcalloc(1, sizeof(z_stream));
        if (strcasecmp(coding, "gzip") != 0 || inflateInit2(upload->inflater, GZIP_WINDOW) != Z_OK)
            return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                          "a file may be compressed with gzip only");
    }
    if (!type || strncasecmp(type, "multipart/", strlen("multipart/")) != 0)
        return begin_file(upload, exchange_query(exchange, "path"));
    upload->form = MHD_create_post_processor(exchange->http, BLOCK, take_part, upload);
    return upload->form ? 0 : refuse(exchange, MHD_HTTP_BAD_REQUEST, "the form has no boundary");
}

const struct body_reader upload_reader = { begin_body, take_body };

int answer_upload(struct exchange *exchange)
{
    struct upload *upload = exchange->state;
    bool is_whole = !upload->form || MHD_destroy_post_processor(upload->form) == MHD_YES;
    upload->form = NULL;
    if (!is_whole || (upload->inflater && !upload->is_inflated))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      "the upload ends too early, so its last file was not written");
    if (!upload->path)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the form has no part named file");
    return finish_file(upload) < 0
               ? -1
               : reply_json(exchange, MHD_HTTP_OK, json_incref(upload->written));
}
