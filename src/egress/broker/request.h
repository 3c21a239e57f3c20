/* Judging one HTTP request against the grants, and putting its credentials in. */
#pragma once

#include "egress/broker/http.h"
#include "egress/broker/swap.h"
#include "egress/protocol.h"
#include "egress/rules.h"

/* Where one connection goes. */
struct route {
    struct rules *rules;
    const char *host;
    uint16_t port;
    struct treatment treatment;
    bool inside_tls; /* the broker ends TLS, so credentials may be sent */
};

/* Changes the head into what is sent. `*rule` is the one that allows it. -1 if it objects. */
int request_judge(const struct route *route, struct http_head *head, struct swaps *swaps,
                  struct rule **rule, struct objection *objection);
/* Counts bytes to the server against every cap of the route. Returns how many may go. */
uint64_t route_allowance(const struct route *route, uint64_t wanted, uint64_t returned);
