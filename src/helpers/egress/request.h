/* Judging one HTTP request against the grants, and putting its credentials in. */
#pragma once

#include "helpers/egress/http.h"
#include "helpers/egress/swap.h"
#include "supervisor/network/protocol.h"
#include "supervisor/network/rules.h"

/* Where one connection goes. */
struct route {
    struct rules *rules;
    const char *host;
    uint16_t port;
    struct treatment treatment;
    bool inside_tls; /* the broker ends TLS, so credentials may be sent */
};

/* "localhost" and 127.0.0.1 lead to one door, so where both are granted, either name will do. */
bool route_has_name(const struct route *route, const char *host);
/* Whether it must be no more than it seems: its grant is narrow, or it carries a registry's token.
 */
bool request_is_narrowed(const struct route *route, const struct rule *rule);
/* Changes the head into what is sent. `*rule` is the one that allows it. -1 if it objects. */
int request_judge(const struct route *route, struct http_head *head, struct swaps *swaps,
                  struct rule **rule, struct objection *objection);
/* Counts bytes to the server against every cap of the route. Returns how many may go. */
uint64_t route_allowance(const struct route *route, uint64_t wanted, uint64_t returned);
