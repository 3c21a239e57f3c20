#include "helpers/http/relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/fd.h"

#define BLOCK (64 * KIB)
#define UPGRADED_IDLE_MS (30 * 60 * 1000)

struct copying {
    struct http_head *head;
    bool (*is_withheld)(const char *name, const char *value);
};

/* libmicrohttpd writes its own. */
static bool is_of_one_connection(const char *name)
{
    static const char *const names[] = { "Connection", "Keep-Alive", "Transfer-Encoding",
                                         "TE",         "Expect",     "Proxy-Connection" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

void relay_close(void *state)
{
    struct relay *relay = state;
    close_fd(&relay->fd);
    http_head_free(&relay->head);
    buffer_free(&relay->received);
    *relay = NO_RELAY;
}

struct relay *relay_keep(struct exchange *exchange, struct relay *relay)
{
    struct relay *kept = exchange_keep(exchange, sizeof(*kept), relay_close);
    *kept = *relay;
    *relay = NO_RELAY;
    return kept;
}

static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    const struct copying *copying = context;
    if (value && http_is_token(name) && !strpbrk(value, "\r\n") && !is_of_one_connection(name) &&
        !(copying->is_withheld && copying->is_withheld(name, value))) {
        strings_add(&copying->head->names, name);
        strings_add(&copying->head->values, value);
    }
    return MHD_YES;
}

struct http_head relay_request(const struct exchange *exchange,
                               bool (*is_withheld)(const char *name, const char *value))
{
    struct http_head head = { { xstrdup(exchange->method), xstrdup(exchange->target),
                                xstrdup("HTTP/1.1") } };
    MHD_get_connection_values(exchange->http, MHD_HEADER_KIND, copy_header,
                              &(struct copying){ &head, is_withheld });
    http_header_set(&head, "Connection",
                    exchange_header(exchange, "Upgrade") ? "Upgrade" : "close");
    http_header_set(&head, "Transfer-Encoding",
                    exchange_header(exchange, "Transfer-Encoding") ? "chunked" : NULL);
    return head;
}

/* Whoever answers before it has read the whole request is sent no more of it. */
static void send_on(const struct exchange *exchange, struct relay *relay,
                    const struct buffer *bytes)
{
    for (size_t sent = 0; sent < bytes->size && !relay->is_cut;) {
        struct pollfd waits[] = { { relay->fd, POLLOUT | POLLIN, 0 },
                                  { exchange->client_fd, POLLRDHUP, 0 } };
        ssize_t wrote =
            send(relay->fd, bytes->data + sent, bytes->size - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        sent += wrote < 0 ? 0 : (size_t)wrote;
        relay->is_cut = wrote < 0 && (errno != EAGAIN || poll(waits, ARRAY_LEN(waits), -1) < 0 ||
                                      !(waits[0].revents & POLLOUT));
    }
}

void relay_send_head(const struct exchange *exchange, struct relay *relay,
                     const struct http_head *head)
{
    AUTO_BUFFER struct buffer text = { 0 };
    relay->body =
        (struct http_body){ BODY_CHUNK_DATA, http_header(head, "Transfer-Encoding", NULL) != NULL };
    http_head_write(head, &text);
    send_on(exchange, relay, &text);
}

void relay_send_body(const struct exchange *exchange, struct relay *relay, const char *data,
                     size_t size)
{
    AUTO_BUFFER struct buffer framed = { 0 };
    http_body_write(&relay->body, data, size, &framed);
    send_on(exchange, relay, &framed);
}

void relay_end_body(const struct exchange *exchange, struct relay *relay)
{
    relay->body.state = BODY_ENDED;
    relay_send_body(exchange, relay, "", 0);
}

int relay_next_head(const struct exchange *exchange, struct relay *relay, int patience_ms)
{
    for (;;) {
        http_head_free(&relay->head);
        relay->head = (struct http_head){ 0 };
        ssize_t size =
            http_head_read(buffer_text(&relay->received), relay->received.size, &relay->head);
        long status = size > 0 ? strtol(relay->head.parts[1], NULL, 10) : 0;
        if (size < 0 || (size && (status < 100 || status > 599)))
            return -1;
        buffer_drop(&relay->received, (size_t)size);
        if (size)
            return (int)status;
        if ((patience_ms >= 0 &&
             poll(&(struct pollfd){ relay->fd, POLLIN, 0 }, 1, patience_ms) != 1) ||
            exchange_receive(exchange, relay->fd, &relay->received) <= 0)
            return -1;
    }
}

int relay_final_head(const struct exchange *exchange, struct relay *relay)
{
    for (;;) {
        int status = relay_next_head(exchange, relay, -1);
        if (status < 0 || status >= MHD_HTTP_OK ||
            (status == MHD_HTTP_SWITCHING_PROTOCOLS && exchange_header(exchange, "Upgrade")))
            return status;
    }
}

static int read_body(const struct exchange *exchange, struct relay *relay, struct buffer *piece)
{
    size_t offset = 0, before = piece->size;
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
    int more = piece->size > before ? 1 : exchange_receive(exchange, relay->fd, &relay->received);
    return !more && relay->body.state != BODY_UNTIL_CLOSE ? -1 : more;
}

static int pass_body(struct exchange *exchange, struct buffer *piece)
{
    return read_body(exchange, exchange->state, piece);
}

bool relay_collect(const struct exchange *exchange, struct relay *relay, size_t most,
                   struct buffer *body)
{
    int more = http_body_start(&relay->head, false, &relay->body) ? 1 : -1;
    while (more > 0 && body->size <= most)
        more = read_body(exchange, relay, body);
    return !more && body->size <= most;
}

static void join_sockets(void *context, struct MHD_Connection *http, void *unused,
                         const char *early, size_t early_size, MHD_socket client,
                         struct MHD_UpgradeResponseHandle *handle)
{
    (void)http;
    (void)unused;
    struct relay *relay = context;
    AUTO_BUFFER struct buffer onward = { 0 };
    struct buffer *pending[] = { &relay->received, &onward };
    const int fds[] = { client, relay->fd };
    buffer_add(&onward, early ? early : "", early_size);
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

bool relay_reply(struct exchange *exchange, int status)
{
    struct relay *relay = exchange->state;
    /* It may hold this server's own refusal. */
    exchange->piece.size = 0;
    if (status == MHD_HTTP_SWITCHING_PROTOCOLS)
        reply_with(exchange, (unsigned)status,
                   MHD_create_response_for_upgrade(join_sockets, relay));
    else if (!http_body_start(&relay->head, false, &relay->body))
        return false;
    else if (status == MHD_HTTP_NO_CONTENT || status == MHD_HTTP_NOT_MODIFIED ||
             relay->body.state == BODY_ENDED)
        reply_json(exchange, (unsigned)status, NULL);
    else
        reply_stream(exchange, (unsigned)status, NULL,
                     relay->body.state == BODY_COUNTED ? relay->body.left : MHD_SIZE_UNKNOWN,
                     pass_body);
    for (size_t i = 0; exchange->response && i < relay->head.names.count; i++) {
        const char *name = relay->head.names.items[i];
        if (!is_of_one_connection(name) && strcasecmp(name, "Content-Length") != 0)
            MHD_add_response_header(exchange->response, name, relay->head.values.items[i]);
    }
    return true;
}
