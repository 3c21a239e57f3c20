/* Passing a request on over HTTP, to a sandbox's port or to another replica, and its reply back.
 * Each request gets a connection of its own, so that no later one follows it there. */
#pragma once

#include "helpers/egress/http.h"
#include "helpers/http/exchange.h"

struct relay {
    int fd;
    struct http_head head; /* the reply's */
    struct http_body body; /* the request's, and then the reply's */
    struct buffer received;
    bool is_cut; /* the other side takes no more of the request */
};

#define AUTO_RELAY __attribute__((cleanup(relay_close)))
#define NO_RELAY ((struct relay){ .fd = -1 })

/* Leaves it as NO_RELAY. */
void relay_close(void *state);
/* Moves the relay into the exchange's state. */
struct relay *relay_keep(struct exchange *exchange, struct relay *relay);
/* The request's head, less the headers of this connection and those that `is_withheld` names. */
struct http_head relay_request(const struct exchange *exchange,
                               bool (*is_withheld)(const char *name, const char *value));
void relay_send_head(const struct exchange *exchange, struct relay *relay,
                     const struct http_head *head);
void relay_send_body(const struct exchange *exchange, struct relay *relay, const char *data,
                     size_t size);
void relay_end_body(const struct exchange *exchange, struct relay *relay);
/* The status of the next head, or -1. With `patience_ms` at -1 it waits while the client does. */
int relay_next_head(const struct exchange *exchange, struct relay *relay, int patience_ms);
/* The same, but replies such as 100 Continue are passed over. */
int relay_final_head(const struct exchange *exchange, struct relay *relay);
/* Appends the whole body of the reply. False if it is cut short or too long. */
bool relay_collect(const struct exchange *exchange, struct relay *relay, size_t most,
                   struct buffer *body);
/* Makes the reply of the relay that the exchange keeps its own. False if it is malformed. */
bool relay_reply(struct exchange *exchange, int status);
