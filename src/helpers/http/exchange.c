/* A request's way through libmicrohttpd: its head, its body in pieces, and its end. */
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/frame.h"
#include "helpers/http/replicas.h"

/* A client that is still sending may not see its refusal, so this much is read and dropped. */
#define MOST_DROPPED (4 * MIB)
/* So that large requests cannot crowd out the small ones. */
#define FREE_BYTES (128 * KIB)
/* Room for those that are being cut or refused. */
#define SPARE_CONNECTIONS 256
/* Half of a connection's memory is for reading, and larger pieces make an upload faster. */
#define CONNECTION_MEMORY (256 * KIB)

static struct MHD_Daemon *http_daemon;

static void note_connection(void *unused, struct MHD_Connection *http, void **context,
                            enum MHD_ConnectionNotificationCode code)
{
    (void)unused;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = connection_open(
            MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*context)
        connection_close(*context);
}

static void *open_exchange(void *unused, const char *target, struct MHD_Connection *http)
{
    (void)unused;
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    exchange->http = http;
    exchange->connection =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange->client_fd =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    exchange->is_from_replica =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr->sa_family ==
        AF_UNSPEC;
    exchange->target = xstrdup(target ? target : "");
    exchange->most_received = LONGEST_BODY;
    connection_await(exchange->connection, HEAD_MS);
    return exchange;
}

static void close_exchange(void *unused, struct MHD_Connection *http, void **context,
                           enum MHD_RequestTerminationCode code)
{
    (void)unused;
    (void)http;
    (void)code;
    struct exchange *exchange = *context;
    if (!exchange)
        return;
    *context = NULL;
    if (exchange->free_state)
        exchange->free_state(exchange->state);
    if (exchange->is_admitted) {
        connection_mark(exchange->connection, false);
        if (!exchange->is_from_replica)
            server.active_ms = clock_steady_ms();
        share_give(exchange->counted, 1);
    }
    connection_await(exchange->connection, IDLE_MS);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    if (exchange->charged)
        exchange_may_hold(exchange, 0);
    hosted_release(&exchange->box);
    json_decref(exchange->json);
    buffer_free(&exchange->body);
    buffer_free(&exchange->piece);
    free(exchange->state);
    free(exchange->parameter);
    free(exchange->target);
    free(exchange);
}

static uint64_t announced_size(const struct exchange *exchange)
{
    const char *length = exchange_header(exchange, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

static int refuse_size(struct exchange *exchange)
{
    return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                  "the request's body is past its limit of %s",
                  amount_format(exchange->most_received, UNIT_BYTES).text);
}

static int begin(struct exchange *exchange)
{
    if (MHD_get_connection_info(exchange->http, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size > LONGEST_HEAD)
        return refuse(exchange, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                      "the request's head is past its limit of %s",
                      amount_format(LONGEST_HEAD, UNIT_BYTES).text);
    if (exchange_header(exchange, "Content-Length") &&
        exchange_header(exchange, "Transfer-Encoding"))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the request gives its length in two ways");
    if (exchange_admit(exchange) < 0)
        return -1;
    if (exchange->route->access != ACCESS_OPEN) {
        exchange->counted = exchange->route->access == ACCESS_PORT
                                ? &exchange->box->visitors
                                : &server.keys.items[exchange->key].shares[SHARED_REQUESTS];
        if (!(exchange->is_admitted = share_take(exchange->counted, 1)))
            return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                          "too many requests are under way; try again in a moment");
        connection_mark(exchange->connection, true);
        connection_await(exchange->connection, 0);
        if (exchange->is_from_replica)
            replica_tell_admitted(exchange);
    }
    if (exchange->route->access == ACCESS_OPEN)
        exchange->most_received = 0;
    if (exchange->route->reader && exchange->route->reader->begin(exchange) < 0)
        return -1;
    return announced_size(exchange) > exchange->most_received ? refuse_size(exchange) : 0;
}

static int take(struct exchange *exchange, const char *data, size_t size)
{
    if (exchange->received > exchange->most_received)
        return refuse_size(exchange);
    return (exchange->route->reader ? exchange->route->reader->take : exchange_buffer)(exchange,
                                                                                       data, size);
}

bool exchange_may_hold(struct exchange *exchange, size_t bytes)
{
    struct share *share = &server.keys.items[exchange->key].shares[SHARED_MEMORY];
    size_t due = bytes - MIN(bytes, FREE_BYTES);
    if (due > exchange->charged && !share_take(share, due - exchange->charged))
        return false;
    if (due < exchange->charged)
        share_give(share, exchange->charged - due);
    exchange->charged = due;
    return true;
}

int exchange_charge(struct exchange *exchange, size_t bytes)
{
    if (exchange_may_hold(exchange, bytes))
        return 0;
    return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "the server holds too many large requests and replies just now");
}

int exchange_buffer(struct exchange *exchange, const char *data, size_t size)
{
    if (exchange_charge(exchange, exchange->body.size + size) < 0)
        return -1;
    buffer_add(&exchange->body, data, size);
    return 0;
}

int exchange_parse(struct exchange *exchange, const char *text, size_t size)
{
    json_error_t problem;
    if (!json_is_bounded(text, size, MOST_VALUES))
        return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                      "the request has more than %d values, or %d levels", MOST_VALUES,
                      JSON_DEEPEST);
    json_decref(exchange->json);
    exchange->json = size ? json_loadb(text, size, JSON_ALLOW_NUL, &problem) : json_object();
    if (!exchange->json)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the request is not JSON: %s, at byte %d",
                      problem.text, problem.position);
    return json_is_object(exchange->json)
               ? 0
               : refuse(exchange, MHD_HTTP_BAD_REQUEST, "the request is not a JSON object");
}

static int read_body(struct exchange *exchange)
{
    const char *type = exchange_header(exchange, "Content-Type");
    const char *coding = exchange_header(exchange, "Content-Encoding");
    struct frame whole = { 0, buffer_text(&exchange->body), exchange->body.size };
    if (type && strstr(type, "proto"))
        return refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                      "this server speaks Connect with the JSON codec only");
    if (exchange->route->dialect == DIALECT_STREAM &&
        frame_next(&exchange->body, &(size_t){ 0 }, LONGEST_BODY, &whole) <= 0)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the request has no whole message");
    if (whole.kind || (coding && strcasecmp(coding, "identity") != 0))
        return refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, "only a file may be sent compressed");
    int result = exchange_parse(exchange, whole.data, whole.size);
    buffer_free(&exchange->body);
    return result;
}

static enum MHD_Result queue(struct exchange *exchange)
{
    if (!exchange->response)
        return MHD_NO;
    /* So that the client's next request goes to a replica that stays. */
    if (server.replica && server.is_draining && exchange->status != MHD_HTTP_SWITCHING_PROTOCOLS)
        MHD_add_response_header(exchange->response, "Connection", "close");
    server.counters.replies[exchange->status / 100 % ARRAY_LEN(server.counters.replies)]++;
    connection_await(exchange->connection,
                     exchange->status == MHD_HTTP_SWITCHING_PROTOCOLS ? 0 : STALLED_MS);
    return MHD_queue_response(exchange->http, exchange->status, exchange->response);
}

/* libmicrohttpd sends no reply in the middle of a body. */
static enum MHD_Result break_off(const struct exchange *exchange)
{
    AUTO_FREE char *reply =
        xformat("HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                "Content-Length: %zu\r\n\r\n%s",
                exchange->status, MHD_get_reason_phrase_for(exchange->status), exchange->piece.size,
                buffer_text(&exchange->piece));
    send(exchange->client_fd, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
    return MHD_NO;
}

static enum MHD_Result attend(void *unused, struct MHD_Connection *http, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **context)
{
    (void)unused;
    (void)http;
    (void)version;
    struct exchange *exchange = *context;
    if (exchange->is_admitted)
        connection_await(exchange->connection, 0);
    if (!exchange->has_begun) {
        exchange->has_begun = true;
        exchange->method = method;
        exchange->path = path;
        if (begin(exchange) < 0 &&
            (announced_size(exchange) > MOST_DROPPED || exchange_header(exchange, "Expect") ||
             exchange->is_from_replica))
            return queue(exchange);
    } else if (*size) {
        exchange->received += *size;
        exchange->dropped += exchange->response ? *size : 0;
        if (!exchange->response)
            take(exchange, data, *size);
        *size = 0;
        if (exchange->dropped > MOST_DROPPED)
            return break_off(exchange);
    } else {
        if (!exchange->response && (exchange->route->reader || read_body(exchange) == 0))
            exchange->route->answer(exchange);
        return queue(exchange);
    }
    if (exchange->is_admitted)
        connection_await(exchange->connection, STALLED_MS);
    return MHD_YES;
}

bool exchanges_start(int listener_fd)
{
    http_daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL |
            MHD_USE_ITC | MHD_ALLOW_UPGRADE,
        0, NULL, NULL, attend, NULL, MHD_OPTION_LISTEN_SOCKET, listener_fd,
        MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_THREAD_STACK_SIZE,
        (size_t)THREAD_STACK, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_NOTIFY_CONNECTION,
        note_connection, NULL, MHD_OPTION_URI_LOG_CALLBACK, open_exchange, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, close_exchange, NULL, MHD_OPTION_END);
    return http_daemon;
}

/* No connection that the listener accepts has an address of this family. */
void exchanges_adopt(int fd)
{
    MHD_add_connection(http_daemon, fd, &(struct sockaddr){ AF_UNSPEC }, sizeof(struct sockaddr));
}
