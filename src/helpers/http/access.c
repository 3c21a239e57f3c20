/* Who may ask for what. No credential is a cookie, and none is ever asked for in a way that a
 * browser would remember, so a page has nothing to borrow. */
#include <nettle/memops.h>

#include "base/clock.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "helpers/http/exchange.h"
#include "helpers/http/names.h"

struct signed_request {
    const char *signature, *path, *operation, *user, *expiry;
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
    AUTO_FREE char *text = xformat(
        "%s:%s:%s:%s%s%s", request->path, request->operation, request->user, box->access_token.text,
        request->expiry ? ":" : "", request->expiry ? request->expiry : "");
    struct digest digest = digest_of(text, strlen(text));
    AUTO_FREE char *encoded = base64_text(&digest, sizeof(digest));
    AUTO_FREE char *expected = xformat("v1_%.*s", (int)strcspn(encoded, "="), encoded);
    return is_secret(request->signature, expected);
}

static int check_signature(struct exchange *exchange)
{
    const char *path = exchange_query(exchange, "path"),
               *user = exchange_query(exchange, "username");
    struct signed_request request = {
        exchange_query(exchange, "signature"),
        path ? path : "",
        strcmp(exchange->method, "GET") == 0 ? "read" : "write",
        user ? user : "",
        exchange_query(exchange, "signature_expiration"),
    };
    /* Without a sandbox's name, each is tried, so the text must be short. */
    bool is_short = strlen(exchange->target) <= 4096;
    if (request.signature && is_short && !exchange->box)
        exchange->box = hosted_search(has_signed, &request);
    if (!request.signature || !exchange->box || !has_signed(exchange->box, &request))
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                      "this needs the sandbox's access token, or a signature made with it");
    if (request.expiry && strtoll(request.expiry, NULL, 10) < (long long)(clock_wall_ms() / 1000))
        return refuse(exchange, MHD_HTTP_UNAUTHORIZED, "signature is already expired");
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
    return refuse_as_gone(exchange, box->id.text);
}

int exchange_admit(struct exchange *exchange)
{
    const char *host = exchange_header(exchange, "Host"),
               *id = exchange_header(exchange, "E2b-Sandbox-Id");
    const char *port = exchange_header(exchange, "E2b-Sandbox-Port");
    struct sandbox_host named = { ENVD_PORT };
    if (host && parse_sandbox_host(host, &named)) {
        id = named.id.text;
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
    if (access == ACCESS_OPEN || access == ACCESS_KEY)
        return access == ACCESS_KEY ? check_key(exchange) : 0;
    if (id && !(exchange->box = hosted_find(id)))
        return refuse_as_gone(exchange, job_id_valid(id) ? id : "");
    return check_token(exchange, named.next_label) < 0 ? -1 : wake(exchange);
}

int exchange_find_sandbox(struct exchange *exchange)
{
    exchange->box = hosted_find(exchange->parameter);
    if (exchange->box && exchange->box->key == exchange->key)
        return 0;
    hosted_release(&exchange->box);
    return refuse(exchange, MHD_HTTP_NOT_FOUND, "you have no sandbox %.40s", exchange->parameter);
}
