/* Who may ask for what. No credential is a cookie, and none is ever asked for in a way that a
 * browser would remember, so a page has nothing to borrow. */
#include <nettle/memops.h>

#include "base/clock.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "helpers/http/replicas.h"

struct signed_request {
    struct hasher start; /* of all that comes before the token */
    struct buffer signature;
    const char *expiry;
};

static bool is_secret(const char *given, const char *secret)
{
    return given && strlen(given) == strlen(secret) && memeql_sec(given, secret, strlen(secret));
}

/* Its place among the keys, or -1. */
static int find_key(const char *name, const char *value)
{
    AUTO_FREE char *key = strcasecmp(name, "Authorization") == 0 ? key_in_authorization(value)
                          : strcasecmp(name, "X-API-Key") == 0   ? xstrdup(value)
                                                                 : NULL;
    if (!key)
        return -1;
    struct digest digest = digest_of(key, strlen(key));
    for (size_t i = 0; i < server.keys.count; i++)
        if (memeql_sec(&digest, &server.keys.items[i].digest, sizeof(digest)))
            return (int)i;
    return -1;
}

bool holds_server_key(const char *name, const char *value)
{
    return find_key(name, value) >= 0;
}

static int check_key(struct exchange *exchange)
{
    const char *name = exchange_header(exchange, "X-API-Key") ? "X-API-Key" : "Authorization";
    const char *value = exchange_header(exchange, name);
    if (!value)
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                      "this server needs a key, in the header X-API-Key");
    int key = find_key(name, value);
    exchange->key = (uint32_t)key;
    return key < 0 ? refuse(exchange, MHD_HTTP_UNAUTHORIZED, "this server does not know that key")
                   : 0;
}

static bool has_signed(const struct hosted *box, const void *context)
{
    const struct signed_request *request = context;
    struct hasher hasher = request->start;
    hasher_add(&hasher, box->access_token.text, strlen(box->access_token.text));
    if (request->expiry) {
        hasher_add(&hasher, ":", 1);
        hasher_add(&hasher, request->expiry, strlen(request->expiry));
    }
    struct digest digest = hasher_digest(&hasher);
    return memeql_sec(request->signature.data, &digest, sizeof(digest));
}

/* A signed address names no sandbox, so each is tried, at the cost of one block of the hash. */
static int check_signature(struct exchange *exchange)
{
    const char *path = exchange_query(exchange, "path"),
               *user = exchange_query(exchange, "username");
    const char *given = exchange_query(exchange, "signature");
    AUTO_BUFFER struct buffer signature = { 0 };
    AUTO_FREE char *start =
        xformat("%s:%s:%s:", path ? path : "",
                strcmp(exchange->method, "GET") == 0 ? "read" : "write", user ? user : "");
    bool is_sound = given && starts_with(given, "v1_") &&
                    base64_read(given + 3, strlen(given + 3), &signature) &&
                    signature.size == sizeof(struct digest);
    struct signed_request request = { .signature = signature,
                                      .expiry = exchange_query(exchange, "signature_expiration") };
    is_sound &= !request.expiry || strlen(request.expiry) <= 20;
    hasher_start(&request.start);
    hasher_add(&request.start, start, strlen(start));
    if (is_sound && request.expiry &&
        strtoll(request.expiry, NULL, 10) < (long long)(clock_wall_ms() / 1000))
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED, "signature is already expired");
    if (is_sound && !exchange->box && !(exchange->box = hosted_search(has_signed, &request)) &&
        forward_to_whoever_admits(exchange))
        return 0;
    if (!is_sound || !exchange->box || !has_signed(exchange->box, &request))
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                      "this needs the sandbox's access token, or a signature made with it");
    return 0;
}

static int check_token(struct exchange *exchange, const char *host_label)
{
    const struct hosted *box = exchange->box;
    enum access access = exchange->route->access;
    if (box && is_secret(exchange_header(exchange, "X-Access-Token"), box->access_token.text))
        return 0;
    if (access == ACCESS_SIGNATURE)
        return check_signature(exchange);
    if (!box || access == ACCESS_TOKEN)
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                      "this needs the sandbox's access token, in the header X-Access-Token");
    bool is_public = !json_is_false(
        json_object_get(json_object_get(box->asked, "network"), "allowPublicTraffic"));
    if (is_secret(exchange_header(exchange, "E2B-Traffic-Access-Token"), box->traffic_token.text) ||
        (access == ACCESS_PORT && is_public && is_secret(host_label, box->host_token.text)))
        return 0;
    return refuse(exchange, access == ACCESS_PORT ? MHD_HTTP_FORBIDDEN : MHD_HTTP_UNAUTHORIZED,
                  "this needs the sandbox's traffic token, in the header E2B-Traffic-Access-Token");
}

/* To a client, a sandbox that is paused is not there. */
static int wake(struct exchange *exchange)
{
    struct hosted *box = exchange->box;
    struct error err;
    bool may_wake =
        json_is_true(json_object_get(json_object_get(box->asked, "lifecycle"), "autoResume"));
    if (hosted_state(box) == HOSTED_RUNNING || (may_wake && hosted_pause(box, false, &err) >= 0))
        return 0;
    return refuse_as_gone(exchange, box->name.text);
}

int exchange_admit(struct exchange *exchange)
{
    const char *host = exchange_header(exchange, "Host"),
               *id = exchange_header(exchange, "E2b-Sandbox-Id");
    const char *port = exchange_header(exchange, "E2b-Sandbox-Port");
    struct sandbox_host named = { ENVD_PORT };
    if (host && parse_sandbox_host(host, &named)) {
        id = named.name.text;
    } else {
        named = (struct sandbox_host){ ENVD_PORT };
        if (id && port && !parse_port(port, strlen(port), &named.port))
            return refuse(exchange, MHD_HTTP_BAD_REQUEST, "E2b-Sandbox-Port is no port");
    }
    exchange->port = id ? named.port : 0;
    exchange->route = route_find(exchange);
    enum access access = exchange->route->access;
    if (access != ACCESS_PORT && exchange_header(exchange, "Origin"))
        return refuse(exchange, MHD_HTTP_FORBIDDEN, "no web page may use this server");
    if (access == ACCESS_KEY && check_key(exchange) < 0)
        return -1;
    int forwarded = forward_to_owner(exchange, access == ACCESS_KEY ? exchange->parameter : id);
    if (forwarded || access == ACCESS_OPEN || access == ACCESS_KEY)
        return forwarded < 0 ? -1 : 0;
    if (id && !(exchange->box = hosted_find(id)))
        return refuse_as_gone(exchange, sandbox_name_valid(id) ? id : "");
    if (check_token(exchange, named.next_label) < 0)
        return -1;
    if (!exchange->box)
        return 0;
    exchange->key = exchange->box->key;
    return wake(exchange);
}

int exchange_find_sandbox(struct exchange *exchange)
{
    exchange->box = hosted_find(exchange->parameter);
    if (exchange->box && exchange->box->key == exchange->key)
        return 0;
    hosted_release(&exchange->box);
    return refuse(exchange, MHD_HTTP_NOT_FOUND, "you have no sandbox %.40s", exchange->parameter);
}
