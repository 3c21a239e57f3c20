#include "helpers/egress/request.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "helpers/egress/compressed.h"
#include "helpers/egress/packages.h"
#include "helpers/egress/placement.h"
#include "supervisor/network/paths.h"

/* Some servers let these stand in for the method, the path or the host. */
static const char *const overriding_headers[] = {
    "X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
    "X-Original-URL",         "X-Rewrite-URL", "X-Forwarded-Host",
};

bool route_has_name(const struct route *route, const char *host)
{
    return strcmp(host, route->host) == 0 ||
           (strcmp(route->host, "localhost") == 0 && strcmp(host, "127.0.0.1") == 0 &&
            rules_treatment(route->rules, host, route->port).granted);
}

static bool names_route(const struct route *route, const char *authority, size_t size)
{
    char host[HOST_SIZE];
    uint16_t port = route->port;
    return host_and_port(authority, size, host, &port) && route_has_name(route, host) &&
           port == route->port;
}

/* A whole URL as the target is how a client speaks to a proxy. Its host outranks the header. */
static int judge_host(const struct route *route, struct http_head *head,
                      struct objection *objection)
{
    size_t count;
    const char *host = http_header(head, "Host", &count), *target = head->parts[1];
    if (count > 1 || (host && !names_route(route, host, strlen(host))))
        return object(objection, REFUSAL_WRONG_NAME, "a request has the Host %.100s", host);
    if (!host)
        http_header_set(head, "Host", endpoint_format(route->host, route->port).text);
    if (*target == '/' || strcmp(target, "*") == 0)
        return 0;
    const char *authority = starts_with(target, "http://")    ? target + 7
                            : starts_with(target, "https://") ? target + 8
                                                              : "";
    size_t size = strcspn(authority, "/?");
    if (!names_route(route, authority, size))
        return object(objection, REFUSAL_WRONG_NAME, "a request is for another host");
    AUTO_FREE char *whole = head->parts[1];
    head->parts[1] = xformat("%s%s", authority[size] == '/' ? "" : "/", authority + size);
    return 0;
}

static bool permits(const struct network_grant *grant, const char *method, const char *target)
{
    bool method_fits = !grant->methods.count, path_fits = !grant->paths.count;
    VECTOR_EACH (granted, &grant->methods)
        method_fits |= strcmp(*granted, method) == 0;
    VECTOR_EACH (prefix, &grant->paths)
        path_fits |= target_within(target, *prefix);
    return method_fits && path_fits;
}

/* A registry's rule goes first, since it is the one that brings a token. */
static int find_rule(const struct route *route, const struct http_head *head, struct rule **found,
                     struct objection *objection)
{
    const char *method = head->parts[0], *target = head->parts[1];
    object(objection, REFUSAL_REQUEST, "%.20s %.*s", method, (int)MIN(strcspn(target, "?"), 150),
           target);
    for (int registries = 1; registries >= 0; registries--) {
        VECTOR_EACH (rule, &route->rules->all) {
            if ((rule->grant.registry != NULL) != registries ||
                !network_grant_covers(&rule->grant, route->host, route->port) ||
                !permits(&rule->grant, method, target) ||
                (registries && registry_judge(rule, method, target, objection) < 0))
                continue;
            *found = rule;
            *objection = (struct objection){ 0 };
            return 0;
        }
    }
    return -1;
}

static int insert_secret(const struct brokered_secret *secret, struct http_head *head,
                         struct swaps *swaps, struct objection *objection)
{
    if (place_secret(secret, head, swaps) && secret->ends_ms &&
        clock_steady_ms() >= secret->ends_ms)
        return object(objection, REFUSAL_EXPIRED, "its ttl has passed");
    /* An echo can be swapped back only in a reply that is not compressed. */
    compressed_restrict(head, false);
    return 0;
}

static int insert_credentials(const struct route *route, const struct rule *rule,
                              struct http_head *head, struct swaps *swaps,
                              struct objection *objection)
{
    VECTOR_EACH (secret, &route->rules->secrets)
        if (secret->port == route->port && strcmp(secret->host, route->host) == 0 &&
            insert_secret(secret, head, swaps, objection) < 0)
            return -1;
    if (rule->authorization) {
        const char *space = strchr(rule->authorization, ' ');
        swaps_add(swaps, space ? space + 1 : rule->authorization, "cordon-placeholder");
        http_header_set(head, "Authorization", rule->authorization);
    }
    /* A registry's lists are many times smaller in gzip. */
    if (swaps->all.count)
        compressed_restrict(head, true);
    return 0;
}

bool request_is_narrowed(const struct route *route, const struct rule *rule)
{
    return route->treatment.narrowed || (rule && rule->authorization);
}

int request_judge(const struct route *route, struct http_head *head, struct swaps *swaps,
                  struct rule **rule, struct objection *objection)
{
    const char *method = head->parts[0], *version = head->parts[2];
    if (!http_is_token(method) ||
        (strcmp(version, "HTTP/1.1") != 0 && strcmp(version, "HTTP/1.0") != 0))
        return object(objection, REFUSAL_PROTOCOL, "a request is not HTTP/1");
    if (strcasecmp(method, "CONNECT") == 0 ||
        (route->inside_tls && strcasecmp(method, "TRACE") == 0))
        return object(objection, REFUSAL_PROTOCOL, "%.10s is never passed on", method);
    if (judge_host(route, head, objection) < 0 || find_rule(route, head, rule, objection) < 0)
        return -1;
    for (size_t i = 0; request_is_narrowed(route, *rule) && i < ARRAY_LEN(overriding_headers); i++)
        http_header_set(head, overriding_headers[i], NULL);
    /* After any other upgrade, and h2c above all, later requests could not be judged. */
    const char *upgrade = http_header(head, "Upgrade", NULL);
    bool may_upgrade =
        upgrade && strcasecmp(upgrade, "websocket") == 0 && !request_is_narrowed(route, *rule);
    http_header_set(head, "Upgrade", may_upgrade ? "websocket" : NULL);
    return route->inside_tls ? insert_credentials(route, *rule, head, swaps, objection) : 0;
}

uint64_t route_allowance(const struct route *route, uint64_t wanted, uint64_t returned)
{
    static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&counting);
    VECTOR_EACH (rule, &route->rules->all)
        if (rule->grant.max_sent && network_grant_covers(&rule->grant, route->host, route->port))
            wanted = MIN(wanted, rule->grant.max_sent - (rule->sent -= returned));
    VECTOR_EACH (rule, &route->rules->all)
        if (rule->grant.max_sent && network_grant_covers(&rule->grant, route->host, route->port))
            rule->sent += wanted;
    pthread_mutex_unlock(&counting);
    return wanted;
}
