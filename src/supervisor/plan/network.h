/* The plan's grants that reach outside: hosts, registries, secrets, authorities and ports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* What may be fetched from a registry. 0 and an empty list are no bound. */
struct package_bounds {
    struct strings allow; /* globs of names */
    uint64_t max_count, max_bytes;
};

struct network_grant {
    char *host;     /* a normal name or address, or "*.x.org"; NULL for a registry */
    char *registry; /* "npm", or NULL */
    uint16_t port;  /* 0 stands for 80 and 443 */
    bool private;
    struct strings methods, paths; /* empty for any */
    uint64_t max_sent;             /* 0 for any */
    struct package_bounds packages;
};

/* The value comes from `file`, from `mint`, or else from the caller's variable `name`. */
struct secret_grant {
    char *name, *host;
    char *header, *query;  /* one of them, or neither for the usual key headers */
    bool narrowed_in_word; /* by ",header=" or ",query=" */
    uint16_t port;
    uint64_t ttl_ms; /* 0 lasts as long as the job */
    char *file;
    struct strings mint, revoke;
};

/* A port of the job's, shown on the host's 127.0.0.1. */
struct published_port {
    uint16_t host_port, port;
};

struct network_plan {
    VECTOR(struct network_grant) grants;
    VECTOR(struct secret_grant) secrets;
    VECTOR(struct published_port) published;
    struct strings authorities; /* files of certificates */
    bool allow_mint;
};

#define AUTO_NETWORK_GRANT __attribute__((cleanup(network_grant_free)))
#define AUTO_SECRET_GRANT __attribute__((cleanup(secret_grant_free)))

/* Whether a grant's host, which may be a wildcard, covers this name, or all of this wildcard. */
bool host_covers(const char *granted, const char *host);
bool network_grant_covers(const struct network_grant *grant, const char *host, uint16_t port);
void network_grant_free(struct network_grant *grant);
void secret_grant_free(struct secret_grant *secret);
void network_plan_free(struct network_plan *network);
