/* Passing a request about a sandbox, with its streams, to the replica that has the sandbox. */
#include "helpers/http/replicas.h"

#define LONGEST_REFUSAL (64 * KIB)
/* Anybody can make a replica ask all the others about a signature. */
#define MOST_SEARCHES 8

static int refuse_as_silent(struct exchange *exchange)
{
    return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "the replica that has this sandbox does not answer; try again in a moment");
}

/* It is held whole, since the client may still be sending. */
static int repeat_refusal(struct exchange *exchange, struct relay *relay, int status)
{
    exchange->piece.size = 0;
    bool has_body = strcmp(exchange->method, "HEAD") != 0;
    if (status < MHD_HTTP_OK ||
        (has_body && !relay_collect(exchange, relay, LONGEST_REFUSAL, &exchange->piece)))
        return refuse_as_silent(exchange);
    reply_bytes(exchange, (unsigned)status, http_header(&relay->head, "Content-Type", NULL),
                &exchange->piece);
    return -1;
}

static int begin_request(struct exchange *exchange)
{
    exchange->most_received = UINT64_MAX;
    return 0;
}

static int take_body(struct exchange *exchange, const char *data, size_t size)
{
    struct relay *relay = exchange->state;
    relay_send_body(exchange, relay, data, size);
    bool is_ours = !exchange->port || exchange->port == ENVD_PORT || exchange->port == CODE_PORT;
    return relay->is_cut && is_ours
               ? repeat_refusal(exchange, relay, relay_final_head(exchange, relay))
               : 0;
}

static int answer_forwarded(struct exchange *exchange)
{
    struct relay *relay = exchange->state;
    relay_end_body(exchange, relay);
    int status = relay_final_head(exchange, relay);
    return status >= 0 && relay_reply(exchange, status) ? 0 : refuse_as_silent(exchange);
}

/* The key only decides whose share of this replica the request takes. */
static void adopt(struct exchange *exchange, struct relay *relay)
{
    static const struct body_reader reader = { begin_request, take_body };
    const char *key = http_header(&relay->head, "Cordon-Key", NULL);
    if (exchange->route->access != ACCESS_KEY)
        exchange->key = (uint32_t)(strtoul(key ? key : "", NULL, 10) % server.keys.count);
    exchange->forwarding = (struct route){
        NULL, "**", answer_forwarded, ACCESS_KEY, exchange->route->dialect, &reader
    };
    exchange->route = &exchange->forwarding;
    relay_keep(exchange, relay);
}

int forward_to_owner(struct exchange *exchange, const char *sandbox)
{
    struct job_id id;
    replica_name owner;
    if (!server.replica || exchange->is_from_replica || !sandbox ||
        !parse_sandbox_name(sandbox, &id, &owner) || !owner || owner == server.replica)
        return 0;
    AUTO_HTTP_HEAD struct http_head head = relay_request(exchange, NULL);
    AUTO_RELAY struct relay relay = NO_RELAY;
    enum peer_state state;
    int status = replica_ask(exchange, owner, &head, &relay, &state);
    if (status != MHD_HTTP_CONTINUE)
        return state == PEER_GONE ? 0 : repeat_refusal(exchange, &relay, status);
    adopt(exchange, &relay);
    return 1;
}

bool forward_to_whoever_admits(struct exchange *exchange)
{
    static struct share searches = { MOST_SEARCHES };
    if (!server.replica || exchange->is_from_replica ||
        !share_await(&searches, exchange->client_fd))
        return false;
    AUTO_HTTP_HEAD struct http_head head = relay_request(exchange, NULL);
    AUTO_RELAY struct relay relay = NO_RELAY;
    struct peer_list others;
    enum peer_state state;
    bool is_admitted = false;
    replicas_list(&others);
    for (size_t i = 0; i < others.count && !is_admitted; i++)
        is_admitted =
            replica_ask(exchange, others.names[i], &head, &relay, &state) == MHD_HTTP_CONTINUE;
    share_give(&searches, 1);
    if (is_admitted)
        adopt(exchange, &relay);
    return is_admitted;
}
