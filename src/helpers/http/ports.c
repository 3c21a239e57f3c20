/* Passing a request to a port of a sandbox. Each request gets a connection of its own, so that no
 * later one, which may hold a key, follows it there. */
#include <errno.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "helpers/egress/http.h"
#include "helpers/http/calls.h"

#define BLOCK (64 * KIB)
#define UPGRADED_IDLE_MS (30 * 60 * 1000)

struct relay {
    int fd;
    struct http_head head; /* the request's, and then the reply's */
    struct http_body body; /* the same */
    struct buffer received;
    bool is_cut; /* the sandbox takes no more of the request */
};

/* These belong to one connection, and libmicrohttpd writes its own. */
static const char *const own_headers[] = { "Connection", "Keep-Alive", "Transfer-Encoding",
                                           "TE",         "Expect",     "Proxy-Connection" };
/* And these are the client's credentials for this server. */
static const char *const secret_headers[] = { "X-Access-Token", "E2B-Traffic-Access-Token",
                                              "E2b-Sandbox-Id", "E2b-Sandbox-Port" };

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static void relay_close(void *state)
{
    struct relay *relay = state;
    close_fd(&relay->fd);
    http_head_free(&relay->head);
    buffer_free(&relay->received);
}

static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    struct http_head *head = context;
    if (value && http_is_token(name) && !strpbrk(value, "\r\n") && !holds_server_key(name, value) &&
        !is_among(name, own_headers, ARRAY_LEN(own_headers)) &&
        !is_among(name, secret_headers, ARRAY_LEN(secret_headers))) {
        strings_add(&head->names, name);
        strings_add(&head->values, value);
    }
    return MHD_YES;
}

/* A sandbox that answers before it has read the whole request is sent no more of it. */
static void send_on(struct exchange *exchange, const struct buffer *bytes)
{
    struct relay *relay = exchange->state;
    for (size_t sent = 0; sent < bytes->size && !relay->is_cut;) {
        struct pollfd waits[] = { { relay->fd, POLLOUT | POLLIN, 0 },
                                  { exchange->client_fd, POLLRDHUP, 0 } };
        ssize_t wrote = write(relay->fd, bytes->data + sent, bytes->size - sent);
        sent += wrote < 0 ? 0 : (size_t)wrote;
        relay->is_cut = wrote < 0 && (errno != EAGAIN || poll(waits, ARRAY_LEN(waits), -1) < 0 ||
                                      !(waits[0].revents & POLLOUT));
    }
}

/* Development servers refuse a Host that they do not know, so a client can choose another. */
static void mask_host(const struct exchange *exchange, struct http_head *head)
{
    const char *mask =
        json_field(json_object_get(exchange->box->asked, "network"), "maskRequestHost");
    if (!mask || !*mask || strpbrk(mask, "\r\n"))
        return;
    const char *port = strstr(mask, "${PORT}");
    AUTO_FREE char *host = port ? xformat("%.*s%u%s", (int)(port - mask), mask, exchange->port,
                                          port + strlen("${PORT}"))
                                : xstrdup(mask);
    /* Afresh, so that its name has the usual capital. */
    http_header_set(head, "Host", NULL);
    http_header_set(head, "Host", host);
}

static int begin_request(struct exchange *exchange)
{
    struct relay *relay = exchange_keep(exchange, sizeof(*relay), relay_close);
    int pair[2];
    relay->fd = -1;
    exchange->most_received = UINT64_MAX;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot make a socket: %s",
                      strerror(errno));
    AUTO_CLOSE int theirs = pair[1];
    AUTO_ANSWER struct answer answer = { 0 };
    relay->fd = pair[0];
    if (order_brief(exchange->box, REQUEST_PORT, exchange->port,
                    &(struct message_fds){ { theirs }, 1 }, &answer) < 0)
        return refuse_error(exchange, &answer.result.error);
    close_fd(&theirs);
    AUTO_HTTP_HEAD struct http_head head = { { xstrdup(exchange->method), xstrdup(exchange->target),
                                               xstrdup("HTTP/1.1") } };
    MHD_get_connection_values(exchange->http, MHD_HEADER_KIND, copy_header, &head);
    relay->body = (struct http_body){ BODY_CHUNK_DATA,
                                      exchange_header(exchange, "Transfer-Encoding") != NULL };
    http_header_set(&head, "Connection",
                    exchange_header(exchange, "Upgrade") ? "Upgrade" : "close");
    http_header_set(&head, "Transfer-Encoding", relay->body.chunked ? "chunked" : NULL);
    mask_host(exchange, &head);
    AUTO_BUFFER struct buffer text = { 0 };
    http_head_write(&head, &text);
    send_on(exchange, &text);
    return 0;
}

static int take_body(struct exchange *exchange, const char *data, size_t size)
{
    const struct relay *relay = exchange->state;
    AUTO_BUFFER struct buffer framed = { 0 };
    http_body_write(&relay->body, data, size, &framed);
    send_on(exchange, &framed);
    return 0;
}

const struct body_reader port_reader = { begin_request, take_body };

static int pass_body(struct exchange *exchange, struct buffer *piece)
{
    struct relay *relay = exchange->state;
    size_t offset = 0;
    ssize_t size;
    for (bool is_content;
         (size = http_body_read(&relay->body, buffer_text(&relay->received) + offset,
                                relay->received.size - offset, &is_content)) > 0;
         offset += (size_t)size)
        if (is_content)
            buffer_add(piece, relay->received.data + offset, (size_t)size);
    buffer_drop(&relay->received, offset);
    if (size < 0 || relay->body.state == BODY_ENDED)
        return (int)size;
    int more = piece->size ? 1 : exchange_receive(exchange, relay->fd, &relay->received);
    return !more && relay->body.state != BODY_UNTIL_CLOSE ? -1 : more;
}

static void join_sockets(void *context, struct MHD_Connection *http, void *unused,
                         const char *early, size_t early_size, MHD_socket client,
                         struct MHD_UpgradeResponseHandle *handle)
{
    (void)http;
    (void)unused;
    struct relay *relay = context;
    AUTO_BUFFER struct buffer to_sandbox = { 0 };
    struct buffer *pending[] = { &relay->received, &to_sandbox };
    const int fds[] = { client, relay->fd };
    buffer_add(&to_sandbox, early ? early : "", early_size);
    for (bool goes_on = true; goes_on;) {
        struct pollfd waits[2];
        for (int to = 0; to < 2; to++)
            waits[to] = pending[to]->size ? (struct pollfd){ fds[to], POLLOUT, 0 }
                                          : (struct pollfd){ fds[!to], POLLIN, 0 };
        goes_on = poll(waits, ARRAY_LEN(waits), UPGRADED_IDLE_MS) > 0;
        for (int to = 0; to < 2 && goes_on; to++) {
            if (!waits[to].revents)
                continue;
            bool sends = pending[to]->size;
            ssize_t moved =
                sends ? send(fds[to], pending[to]->data, pending[to]->size,
                             MSG_DONTWAIT | MSG_NOSIGNAL)
                      : recv(fds[!to], buffer_reserve(pending[to], BLOCK), BLOCK, MSG_DONTWAIT);
            goes_on = moved > 0 || (moved < 0 && errno == EAGAIN);
            if (moved > 0)
                (sends ? buffer_drop : buffer_commit)(pending[to], (size_t)moved);
        }
    }
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

/* Returns its status. Replies such as 100 Continue are passed over. */
static int read_head(struct exchange *exchange)
{
    struct relay *relay = exchange->state;
    for (;;) {
        http_head_free(&relay->head);
        relay->head = (struct http_head){ 0 };
        ssize_t size =
            http_head_read(buffer_text(&relay->received), relay->received.size, &relay->head);
        long status = size > 0 ? strtol(relay->head.parts[1], NULL, 10) : 0;
        if (size < 0 || (size && (status < 100 || status > 599)) ||
            (!size && exchange_receive(exchange, relay->fd, &relay->received) <= 0))
            break;
        buffer_drop(&relay->received, (size_t)size);
        if (status >= MHD_HTTP_OK ||
            (status == MHD_HTTP_SWITCHING_PROTOCOLS && exchange_header(exchange, "Upgrade")))
            return (int)status;
    }
    if (relay->received.size)
        return refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                      "port %u of the sandbox does not answer in HTTP", exchange->port);
    reply_json(exchange, MHD_HTTP_BAD_GATEWAY,
               json_pack("{si ss ss si}", "code", MHD_HTTP_BAD_GATEWAY, "message",
                         "The sandbox is running but port is not open", "sandboxId",
                         exchange->box->id.text, "port", exchange->port));
    return -1;
}

int answer_port(struct exchange *exchange)
{
    struct relay *relay = exchange->state;
    relay->body.state = BODY_ENDED;
    take_body(exchange, "", 0);
    int status = read_head(exchange);
    if (status < 0)
        return -1;
    if (status == MHD_HTTP_SWITCHING_PROTOCOLS)
        reply_with(exchange, (unsigned)status,
                   MHD_create_response_for_upgrade(join_sockets, relay));
    else if (!http_body_start(&relay->head, false, &relay->body))
        return refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                      "the reply of port %u gives its length in two ways", exchange->port);
    else if (status == MHD_HTTP_NO_CONTENT || status == MHD_HTTP_NOT_MODIFIED ||
             relay->body.state == BODY_ENDED)
        reply_json(exchange, (unsigned)status, NULL);
    else
        reply_stream(exchange, (unsigned)status, NULL,
                     relay->body.state == BODY_COUNTED ? relay->body.left : MHD_SIZE_UNKNOWN,
                     pass_body);
    for (size_t i = 0; exchange->response && i < relay->head.names.count; i++) {
        const char *name = relay->head.names.items[i];
        if (!is_among(name, own_headers, ARRAY_LEN(own_headers)) &&
            strcasecmp(name, "Content-Length") != 0)
            MHD_add_response_header(exchange->response, name, relay->head.values.items[i]);
    }
    return 0;
}
