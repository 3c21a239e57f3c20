/* What the broker enforces for one job: the plan's grants, with registries looked up and secrets
 * fetched. It owns its strings. */
#pragma once

#include <jansson.h>

#include "supervisor/plan/network.h"

struct rule {
    /* Its host is set. With `registry` too, it is one endpoint of that registry, and read-only. */
    struct network_grant grant;
    char *authorization; /* what the broker itself sends as that header, over TLS; or NULL */
    uint64_t sent;       /* counted by the broker */
    uint64_t fetched_bytes;
    struct strings fetched; /* the packages so far */
};

struct brokered_secret {
    char *name, *host, *placeholder, *value;
    char *header, *query; /* one of them, or neither for the usual key headers */
    uint16_t port;
    uint64_t ends_ms; /* on the steady clock; 0 lasts as long as the job */
};

struct rules {
    VECTOR(struct rule) all;
    VECTOR(struct brokered_secret) secrets;
};

/* How a connection to one host and port is treated. */
struct treatment {
    bool granted, private;
    bool narrowed; /* every request must be seen and judged */
    bool ends_tls; /* that, or a credential goes into it */
};

bool rules_know(const struct rules *rules, const char *host);
struct treatment rules_treatment(const struct rules *rules, const char *host, uint16_t port);
bool rules_end_any_tls(const struct rules *rules);
void rules_add_host(struct rules *rules, const char *host, uint16_t port);

/* For the helpers. Without `credentials`, it has no secret and no authorization. */
json_t *rules_save(const struct rules *rules, bool credentials);
void rules_from_json(const json_t *saved, struct rules *rules);
/* The same from a file, which it closes. */
bool rules_load(int fd, struct rules *rules);
/* Wipes the credentials too. */
void rules_free(struct rules *rules);
