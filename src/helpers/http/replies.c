/* Reading a request's fields, and making its reply. */
#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/formats/json_text.h"
#include "base/frame.h"
#include "helpers/http/exchange.h"

#define END_OF_STREAM 2
#define REPLY_BLOCK (64 * KIB)

static const struct {
    unsigned status;
    const char *code;
} connect_codes[] = {
    { 400, "invalid_argument" },   { 401, "unauthenticated" },    { 403, "permission_denied" },
    { 404, "not_found" },          { 409, "already_exists" },     { 412, "failed_precondition" },
    { 413, "resource_exhausted" }, { 415, "unimplemented" },      { 429, "resource_exhausted" },
    { 501, "unimplemented" },      { 502, "unavailable" },        { 503, "unavailable" },
    { 504, "deadline_exceeded" },  { 507, "resource_exhausted" },
};

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->http, MHD_HEADER_KIND, name);
}

const char *exchange_query(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->http, MHD_GET_ARGUMENT_KIND, name);
}

bool exchange_client_left(const struct exchange *exchange)
{
    return poll(&(struct pollfd){ exchange->client_fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

void *exchange_keep(struct exchange *exchange, size_t size, void (*free_state)(void *state))
{
    exchange->free_state = free_state;
    return exchange->state = xcalloc(1, size);
}

uint64_t exchange_timeout_ms(const struct exchange *exchange)
{
    const char *given = exchange_header(exchange, "Connect-Timeout-Ms");
    uint64_t timeout = given ? strtoull(given, NULL, 10) : 0,
             most = exchange->box->limits.of[LIMIT_TIMEOUT];
    return timeout ? MIN(timeout, most) : most;
}

static bool is_plain_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool has_type(json_t *value, json_type type)
{
    const char *key;
    size_t index;
    const json_t *item;
    json_object_foreach (value, key, item)
        if (!is_plain_text(item))
            return false;
    json_array_foreach (value, index, item)
        if (!is_plain_text(item))
            return false;
    return type == JSON_STRING ? is_plain_text(value)
           : type == JSON_REAL ? json_is_number(value)
           : type == JSON_TRUE ? json_is_boolean(value)
                               : json_typeof(value) == type;
}

int need_type(struct exchange *exchange, const json_t *object, const char *key, json_type type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object of strings",
        [JSON_ARRAY] = "a list of strings",
        [JSON_STRING] = "a string with no NUL",
        [JSON_INTEGER] = "a whole number",
        [JSON_REAL] = "a number",
        [JSON_TRUE] = "true or false",
    };
    json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value) || has_type(value, type))
        return 0;
    return refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s must be %s", key, names[type]);
}

int reply_with(struct exchange *exchange, unsigned status, struct MHD_Response *response)
{
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    exchange->status = status;
    exchange->response = response;
    return 0;
}

/* Whatever a sandbox has put into a reply, no browser takes it for a page. */
static void label(struct exchange *exchange, const char *type)
{
    if (!type || !exchange->response)
        return;
    MHD_add_response_header(exchange->response, "Content-Type", type);
    MHD_add_response_header(exchange->response, "X-Content-Type-Options", "nosniff");
}

int reply_bytes(struct exchange *exchange, unsigned status, const char *type,
                const struct buffer *bytes)
{
    reply_with(exchange, status,
               MHD_create_response_from_buffer(bytes->size, bytes->data, MHD_RESPMEM_MUST_COPY));
    label(exchange, type);
    return 0;
}

int reply_json(struct exchange *exchange, unsigned status, json_t *value)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *taken = value;
    if (taken)
        json_write_line(taken, &text);
    return reply_bytes(exchange, status, taken ? "application/json" : NULL, &text);
}

static ssize_t send_piece(void *context, uint64_t offset, char *out, size_t room)
{
    (void)offset;
    struct exchange *exchange = context;
    struct buffer *piece = &exchange->piece;
    connection_await(exchange->connection, 0);
    while (exchange->piece_sent == piece->size && exchange->piece_result > 0) {
        piece->size = exchange->piece_sent = 0;
        exchange->piece_result = exchange->next_piece(exchange, piece);
    }
    connection_await(exchange->connection, STALLED_MS);
    size_t size = MIN(room, piece->size - exchange->piece_sent);
    if (!size)
        return exchange->piece_result ? MHD_CONTENT_READER_END_WITH_ERROR
                                      : MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(out, piece->data + exchange->piece_sent, size);
    exchange->piece_sent += size;
    return (ssize_t)size;
}

int reply_stream(struct exchange *exchange, unsigned status, const char *type, uint64_t size,
                 int (*next_piece)(struct exchange *exchange, struct buffer *piece))
{
    exchange->next_piece = next_piece;
    exchange->piece_result = 1;
    reply_with(exchange, status,
               MHD_create_response_from_callback(size, REPLY_BLOCK, send_piece, exchange, NULL));
    label(exchange, type);
    return 0;
}

static json_t *connect_error(unsigned status, const char *message)
{
    const char *code = "internal";
    for (size_t i = 0; i < ARRAY_LEN(connect_codes); i++)
        if (connect_codes[i].status == status)
            code = connect_codes[i].code;
    return json_pack("{ss so}", "code", code, "message", json_text(message));
}

static void add_message(struct buffer *out, uint8_t flags, json_t *message)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(message, &text);
    json_decref(message);
    frame_add(out, flags, text.data, text.size);
}

void stream_add(struct buffer *out, json_t *message)
{
    add_message(out, 0, message);
}

void stream_end(struct buffer *out, unsigned status, const char *message)
{
    add_message(
        out, END_OF_STREAM,
        json_pack("{so*}", "error", status == MHD_HTTP_OK ? NULL : connect_error(status, message)));
}

void reply_refusal(struct exchange *exchange, unsigned status, const char *format, ...)
{
    FORMATTED(message, format);
    enum dialect dialect = exchange->route ? exchange->route->dialect : DIALECT_REST;
    struct buffer *body = &exchange->piece;
    body->size = 0;
    if (dialect == DIALECT_STREAM && status != MHD_HTTP_UNAUTHORIZED &&
        status != MHD_HTTP_FORBIDDEN) {
        stream_end(body, status, message);
        reply_bytes(exchange, MHD_HTTP_OK, STREAM_TYPE, body);
        return;
    }
    json_auto_t *error = dialect == DIALECT_REST
                             ? json_pack("{si so}", "code", status, "message", json_text(message))
                             : connect_error(status, message);
    json_write_line(error, body);
    reply_bytes(exchange, status, "application/json", body);
}

/* Clients look for these very words, and for this status in every dialect. */
int refuse_as_gone(struct exchange *exchange, const char *id)
{
    json_auto_t *error = json_pack("{si ss so}", "code", MHD_HTTP_BAD_GATEWAY, "message",
                                   "The sandbox was not found", "sandboxId", json_text(id));
    exchange->piece.size = 0;
    json_write_line(error, &exchange->piece);
    reply_bytes(exchange, MHD_HTTP_BAD_GATEWAY, "application/json", &exchange->piece);
    return -1;
}

unsigned status_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return MHD_HTTP_NOT_FOUND;
    case EEXIST:
        return MHD_HTTP_CONFLICT;
    case EACCES:
    case EPERM:
    case EROFS:
        return MHD_HTTP_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    case EOPNOTSUPP:
        return MHD_HTTP_NOT_IMPLEMENTED;
    default:
        return MHD_HTTP_BAD_REQUEST;
    }
}

int refuse_error(struct exchange *exchange, const struct error *err)
{
    static const unsigned statuses[] = {
        [ERROR_FAILED] = 500,     [ERROR_USAGE] = 400,  [ERROR_REFUSED] = 400,
        [ERROR_PAUSED] = 503,     [ERROR_LIMIT] = 429,  [ERROR_NOT_FOUND] = 404,
        [ERROR_CANNOT_RUN] = 400, [ERROR_KILLED] = 500, [ERROR_NO_SANDBOX] = 404,
    };
    if (err->code == ERROR_NO_SANDBOX && exchange->box && exchange->route->access != ACCESS_KEY)
        return refuse_as_gone(exchange, exchange->box->name.text);
    return refuse(exchange, statuses[err->code % ARRAY_LEN(statuses)], "%s", err->text);
}

int read_piece(int fd, struct buffer *piece, size_t most)
{
    ssize_t got = read(fd, buffer_reserve(piece, most), most);
    buffer_commit(piece, got < 0 ? 0 : (size_t)got);
    return got < 0 ? -1 : got > 0;
}

int exchange_receive(const struct exchange *exchange, int fd, struct buffer *piece)
{
    struct pollfd waits[] = { { fd, POLLIN, 0 }, { exchange->client_fd, POLLRDHUP, 0 } };
    return poll(waits, ARRAY_LEN(waits), -1) < 0 || waits[1].revents
               ? -1
               : read_piece(fd, piece, REPLY_BLOCK);
}
