/* Asking another replica, the first that has room, or all of them. */
#include "helpers/http/replicas.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/json_text.h"

#define ADMISSION_MS 10000
#define NO_ROOM "Cordon-No-Room"
#define LONGEST_PAGE (128 * MIB)
#define MOST_PAGE_VALUES 2000000

struct candidate {
    struct digest rank;
    replica_name name;
};

/* Returns the size of cordon-peers's answer. */
static ssize_t order(replica_name name, void *answer, size_t size, struct message_fds *given)
{
    int pair[2];
    if (message_pair(pair) < 0)
        return -1;
    AUTO_CLOSE int ours = pair[0];
    int sent =
        message_send(HTTP_PEERS_FD, &name, sizeof(name), &(struct message_fds){ { pair[1] }, 1 });
    close(pair[1]);
    return sent < 0 ? -1 : message_receive(ours, answer, size, given);
}

void replicas_list(struct peer_list *list)
{
    if (!server.replica || order(0, list, sizeof(*list), NULL) <= 0)
        *list = (struct peer_list){ .silent = server.replica != 0 };
}

int replica_ask(struct exchange *exchange, replica_name name, const struct http_head *head,
                struct relay *relay, enum peer_state *state)
{
    struct message_fds given = { .count = 0 };
    uint32_t answer = PEER_SILENT;
    relay_close(relay);
    order(name, &answer, sizeof(answer), &given);
    *state = answer == PEER_GONE ? PEER_GONE : PEER_SILENT;
    if (!given.count)
        return -1;
    relay->fd = given.fds[0];
    server.counters.forwards++;
    relay_send_head(exchange, relay, head);
    return relay_next_head(exchange, relay, ADMISSION_MS);
}

/* The other has not seen the sandbox's token checked, so until this it counts a stranger. */
void replica_tell_admitted(const struct exchange *exchange)
{
    AUTO_FREE char *interim =
        xformat("HTTP/1.1 100 Continue\r\nCordon-Key: %u\r\n\r\n", exchange->key);
    send(exchange->client_fd, interim, strlen(interim), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The head for a request whose body has been read already. */
static struct http_head head_with_body(const struct exchange *exchange, const struct buffer *body)
{
    struct http_head head = relay_request(exchange, NULL);
    AUTO_FREE char *length = xformat("%zu", body->size);
    http_header_set(&head, "Connection", "close");
    http_header_set(&head, "Upgrade", NULL);
    http_header_set(&head, "Transfer-Encoding", NULL);
    http_header_set(&head, "Content-Length", length);
    return head;
}

/* Whether this settles the request. */
static bool try_here(struct exchange *exchange, int (*answer)(struct exchange *exchange))
{
    if (answer(exchange) == 0 || exchange->box ||
        (exchange->status != MHD_HTTP_TOO_MANY_REQUESTS &&
         exchange->status != MHD_HTTP_SERVICE_UNAVAILABLE))
        return true;
    if (exchange->is_from_replica)
        MHD_add_response_header(exchange->response, NO_ROOM, "1");
    return false;
}

/* The same. */
static bool try_there(struct exchange *exchange, replica_name name, const struct buffer *body,
                      bool may_repeat)
{
    AUTO_HTTP_HEAD struct http_head head = head_with_body(exchange, body);
    AUTO_RELAY struct relay relay = NO_RELAY;
    enum peer_state state;
    if (replica_ask(exchange, name, &head, &relay, &state) != MHD_HTTP_CONTINUE)
        return false;
    relay_send_body(exchange, &relay, body->data, body->size);
    int status = relay_final_head(exchange, &relay);
    if (status < 0 ? may_repeat : http_header(&relay.head, NO_ROOM, NULL) != NULL)
        return false;
    relay_keep(exchange, &relay);
    if (status < 0 || !relay_reply(exchange, status))
        reply_refusal(exchange, MHD_HTTP_BAD_GATEWAY,
                      "the replica that took this request has died");
    return true;
}

static struct candidate rank(replica_name name, const struct digest *seed)
{
    return (struct candidate){ digest_keyed(seed, &name, sizeof(name)), name };
}

/* A client that repeats a create may reach another replica. Its Idempotency-Key decides the order,
 * so that the request ends where the first one did. */
int answer_where_room_is(struct exchange *exchange, int (*answer)(struct exchange *exchange),
                         bool may_repeat)
{
    const char *repeat = may_repeat ? exchange_header(exchange, "Idempotency-Key") : NULL;
    bool stays_here = !server.replica || exchange->is_from_replica;
    if ((stays_here || !repeat) && (try_here(exchange, answer) || stays_here))
        return 0;
    struct token chance = token_new();
    const char *text = repeat ? repeat : chance.text;
    struct digest seed = digest_of(text, strlen(text));
    struct peer_list others;
    replicas_list(&others);
    AUTO_FREE struct candidate *all = xcalloc(others.count + 1, sizeof(*all));
    for (size_t i = 0; i <= others.count; i++)
        all[i] = rank(i < others.count ? others.names[i] : server.replica, &seed);
    qsort(all, others.count + 1, sizeof(*all), digest_compare);
    AUTO_BUFFER struct buffer body = { 0 };
    json_write_exact_line(exchange->json, &body);
    for (size_t i = 0; i <= others.count && !exchange_client_left(exchange); i++)
        if (all[i].name == server.replica ? repeat && try_here(exchange, answer)
                                          : try_there(exchange, all[i].name, &body, may_repeat))
            break;
    return 0;
}

/* The caller owns it. NULL if the replica gives none. */
static json_t *read_page(struct exchange *exchange, struct relay *relay, size_t *held)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (relay_next_head(exchange, relay, ADMISSION_MS) != MHD_HTTP_OK ||
        !relay_collect(exchange, relay, LONGEST_PAGE, &text) ||
        !json_is_bounded(text.data, text.size, MOST_PAGE_VALUES))
        return NULL;
    *held += text.size;
    return json_loadb(buffer_text(&text), text.size, 0, NULL);
}

int replicas_gather(struct exchange *exchange,
                    bool (*take)(void *context, const struct http_head *head, const json_t *body),
                    void *context)
{
    if (!server.replica || exchange->is_from_replica)
        return 0;
    struct peer_list others;
    replicas_list(&others);
    AUTO_HTTP_HEAD struct http_head head = head_with_body(exchange, &(struct buffer){ 0 });
    AUTO_FREE struct relay *relays = xcalloc(others.count + 1, sizeof(*relays));
    int missing = (int)others.silent;
    for (size_t i = 0; i < others.count; i++) {
        enum peer_state state;
        relays[i] = NO_RELAY;
        int status = replica_ask(exchange, others.names[i], &head, &relays[i], &state);
        if (status == MHD_HTTP_CONTINUE)
            continue;
        /* One that does not know the key has none of its sandboxes. */
        missing += state != PEER_GONE && status != MHD_HTTP_UNAUTHORIZED;
        relay_close(&relays[i]);
    }
    for (size_t i = 0, held = 0; i < others.count; i++) {
        if (relays[i].fd >= 0 && missing >= 0) {
            json_auto_t *page = read_page(exchange, &relays[i], &held);
            missing = exchange_charge(exchange, held) < 0
                          ? -1
                          : missing + !(page && take(context, &relays[i].head, page));
        }
        relay_close(&relays[i]);
    }
    return missing;
}
