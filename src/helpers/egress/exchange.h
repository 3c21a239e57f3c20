/* One connection's bytes in both directions: what may pass, and in what form. It does no I/O. */
#pragma once

#include "helpers/egress/compressed.h"
#include "helpers/egress/placement.h"
#include "helpers/egress/request.h"

#define MOST_PIPELINED 32

struct awaited {
    bool is_head, upgrades;
    struct rule *rule;
};

struct exchange {
    const struct route *route;
    enum {
        EXCHANGE_UNDECIDED, /* the job has not said enough to tell */
        EXCHANGE_HTTP,
        EXCHANGE_TUNNEL, /* TLS that was judged by its hello, or another protocol */
    } mode;
    struct buffer first_line; /* of another protocol, until it cannot turn out to be HTTP */
    struct objection objection;
    bool broken; /* a reply was cut short: the job must not take it for whole */

    struct http_body request, response;
    struct awaited awaited[MOST_PIPELINED], answering;
    size_t awaited_count;
    struct strays strays;
    struct swaps swaps;
    struct compressed *compressed; /* while such a reply is searched for the swaps' values */
};

/* Each consumes what it can of `in`. After an objection, nothing more goes to the server. */
void exchange_from_job(struct exchange *exchange, struct buffer *in, struct buffer *out);
void exchange_from_server(struct exchange *exchange, struct buffer *in, bool is_end,
                          struct buffer *out);

/* How many of the next bytes need not be seen, and the note that some of them have passed. */
uint64_t exchange_passable(const struct exchange *exchange, bool from_job);
void exchange_passed(struct exchange *exchange, bool from_job, uint64_t size);

/* Whether the server owes an answer to a request that was allowed. */
bool exchange_awaits_server(const struct exchange *exchange);
/* Tells an HTTP client of the objection. False if this is no moment to. */
bool exchange_explain(const struct exchange *exchange, struct buffer *out);
void exchange_free(struct exchange *exchange);
