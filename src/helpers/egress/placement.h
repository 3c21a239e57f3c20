/* Where in a request a secret takes the place of its placeholder, and where else a placeholder is
 * seen to leave. No I/O. */
#pragma once

#include "helpers/egress/http.h"
#include "helpers/egress/swap.h"
#include "supervisor/network/protocol.h"
#include "supervisor/network/rules.h"

#define MOST_STRAYS 8

/* The different placeholders that one connection has sent on unreplaced. */
struct strays {
    struct stray all[MOST_STRAYS];
    size_t count;
    struct buffer tail; /* of the body so far, where a placeholder may have begun */
};

/* Puts the value where its grant says. Returns whether the placeholder was there. */
bool place_secret(const struct brokered_secret *secret, struct http_head *head,
                  struct swaps *swaps);
/* Each looks at what is about to be sent. */
void strays_in_head(struct strays *strays, const struct rules *rules, const struct http_head *head);
void strays_in_body(struct strays *strays, const struct rules *rules, const char *data,
                    size_t size);
