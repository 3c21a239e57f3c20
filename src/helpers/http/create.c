/* POST /sandboxes */
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "base/host/address.h"
#include "base/text.h"
#include "helpers/http/exchange.h"

#define DEFAULT_TIMEOUT_S 300
#define LONGEST_KEPT (64 * KIB)

/* A request that holds one of these asks for what cordon lacks. The second kind are in "network".
 */
static const struct {
    bool in_network;
    const char *key, *why;
} lacking[] = {
    { false, "mcp", "no MCP gateway runs in a sandbox" },
    { false, "volumeMounts",
      "nothing outlives a sandbox; the server's --mount gives it data to read" },
    { false, "iam", "a sandbox has no cloud identity; the server's --secret gives it a key" },
    { true, "rules", "a request cannot change traffic; the server's --secret adds a key to it" },
    { true, "egressProxy", "a request cannot choose where traffic goes" },
    { true, "dnsServers", "a request cannot choose where names are looked up" },
    { true, "httpsPorts", "a sandbox's port is spoken to in plain HTTP" },
};

static bool holds_something(const json_t *value)
{
    return json_object_size(value) || json_array_size(value) || json_string_length(value);
}

static int check_request(struct exchange *exchange)
{
    const json_t *body = exchange->json, *network = json_object_get(body, "network");
    for (size_t i = 0; i < ARRAY_LEN(lacking); i++)
        if (holds_something(
                json_object_get(lacking[i].in_network ? network : body, lacking[i].key)))
            return refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, "cordon does not support %s: %s",
                          lacking[i].key, lacking[i].why);
    if (json_is_false(json_object_get(body, "autoPauseMemory")))
        return refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, NO_PAUSE_WITHOUT_MEMORY);
    if (network && !json_is_null(network) && !json_is_object(network))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "network must be an object");
    return need_type(exchange, body, "templateID", JSON_STRING) ||
                   need_type(exchange, body, "metadata", JSON_OBJECT) ||
                   need_type(exchange, body, "envVars", JSON_OBJECT) ||
                   need_type(exchange, body, "autoPause", JSON_TRUE) ||
                   need_type(exchange, body, "allow_internet_access", JSON_TRUE) ||
                   need_type(exchange, network, "allowPublicTraffic", JSON_TRUE) ||
                   need_type(exchange, network, "maskRequestHost", JSON_STRING) ||
                   need_type(exchange, network, "allowOut", JSON_ARRAY) ||
                   need_type(exchange, network, "denyOut", JSON_ARRAY)
               ? -1
               : 0;
}

int read_timeout(struct exchange *exchange, const char *key, uint64_t *timeout_ms)
{
    const json_t *given = json_object_get(exchange->json, key);
    double seconds = json_is_number(given) ? json_number_value(given) : DEFAULT_TIMEOUT_S;
    if (need_type(exchange, exchange->json, key, JSON_REAL) < 0)
        return -1;
    *timeout_ms = (uint64_t)(MIN(MAX(seconds, 0), INT32_MAX) * 1000);
    return seconds < 0 ? refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s cannot be negative", key) : 0;
}

static bool is_everything(const char *range)
{
    return strcmp(range, "0.0.0.0/0") == 0 || strcmp(range, "::/0") == 0;
}

/* Grants go by name, so a range cannot be taken out of them. A client that denies anything is left
 * with only what it allows, which is never more than it asked for. */
static int narrow_network(struct exchange *exchange, json_t *details)
{
    const json_t *network = json_object_get(exchange->json, "network"), *item;
    const json_t *allowed = json_object_get(network, "allowOut");
    json_auto_t *hosts = json_array();
    bool is_narrowed = json_is_false(json_object_get(exchange->json, "allow_internet_access")) ||
                       json_array_size(json_object_get(network, "denyOut")) ||
                       json_array_size(allowed);
    size_t index;
    json_array_foreach (allowed, index, item) {
        const char *name = json_string_value(item);
        bool is_wildcard = starts_with(name, "*.");
        char host[HOST_SIZE];
        if (is_everything(name))
            return 0;
        name += is_wildcard ? 2 : 0;
        if (!host_normalize(name, strlen(name), host))
            return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                          "allowOut takes hosts that the server grants, and \"%.260s\" is no host",
                          name);
        json_array_append_new(hosts, json_sprintf("%s%s", is_wildcard ? "*." : "", host));
    }
    if (is_narrowed)
        json_object_set(details, "hosts", hosts);
    return 0;
}

static json_t *unless_null(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* In the form in which GET /sandboxes/ID shows it. */
static json_t *asked_json(const struct exchange *exchange)
{
    const json_t *body = exchange->json, *network = unless_null(body, "network");
    const char *repeat = exchange_header(exchange, "Idempotency-Key");
    json_t *metadata = unless_null(body, "metadata");
    return json_pack(
        "{ss so sO* so* s{ss sb} so*}", "templateID", json_field_or(body, "templateID", "base"),
        "metadata", metadata ? json_incref(metadata) : json_object(), "allowInternetAccess",
        unless_null(body, "allow_internet_access"), "network",
        network ? json_pack("{sO* sO* sO* sO*}", "maskRequestHost",
                            unless_null(network, "maskRequestHost"), "allowOut",
                            unless_null(network, "allowOut"), "denyOut",
                            unless_null(network, "denyOut"), "allowPublicTraffic",
                            unless_null(network, "allowPublicTraffic"))
                : NULL,
        "lifecycle", "onTimeout",
        json_is_true(json_object_get(body, "autoPause")) ? "pause" : "kill", "autoResume",
        json_is_true(json_object_get(json_object_get(body, "autoResume"), "enabled")),
        "idempotencyKey", repeat ? json_text(repeat) : NULL);
}

static bool is_repeated_by(const struct hosted *box, const void *context)
{
    const struct hosted *wanted = context;
    return box->key == wanted->key && json_equal(json_object_get(box->asked, "idempotencyKey"),
                                                 json_object_get(wanted->asked, "idempotencyKey"));
}

json_t *connection_json(const struct hosted *box)
{
    return json_pack("{ss ss ss ss ss ss so}", "sandboxID", box->name.text, "templateID",
                     json_field(box->asked, "templateID"), "clientID", "cordon", "envdVersion",
                     ENVD_VERSION, "envdAccessToken", box->access_token.text, "trafficAccessToken",
                     box->traffic_token.text, "domain",
                     json_sprintf("%s.%s", box->host_token.text, server.domain));
}

int answer_create(struct exchange *exchange)
{
    struct hosted wanted = { .key = exchange->key };
    struct error err;
    if (check_request(exchange) < 0 || read_timeout(exchange, "timeout", &wanted.timeout_ms) < 0)
        return -1;
    json_auto_t *asked = wanted.asked = asked_json(exchange);
    json_auto_t *details = json_pack("{sO sO*}", "template", json_object_get(asked, "templateID"),
                                     "variables", unless_null(exchange->json, "envVars"));
    if (json_dumpb(asked, NULL, 0, JSON_COMPACT) > LONGEST_KEPT)
        return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                      "a sandbox's metadata may take at most %s",
                      amount_format(LONGEST_KEPT, UNIT_BYTES).text);
    if (narrow_network(exchange, details) < 0)
        return -1;
    if (!wanted.timeout_ms)
        wanted.timeout_ms = (uint64_t)DEFAULT_TIMEOUT_S * 1000;
    if (!(exchange->box = hosted_search(is_repeated_by, &wanted))) {
        if (!(exchange->box = hosted_create(&wanted, details, &err)))
            return refuse_error(exchange, &err);
        /* Nobody would learn its id. */
        if (exchange_client_left(exchange))
            hosted_end(exchange->box, FAREWELL_NONE);
    }
    return reply_json(exchange, MHD_HTTP_CREATED, connection_json(exchange->box));
}
