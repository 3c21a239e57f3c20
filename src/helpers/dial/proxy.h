/* The machine's own proxy: HTTPS_PROXY and NO_PROXY. */
#pragma once

#include "supervisor/network/protocol.h"

struct proxy {
    char host[HOST_SIZE];
    uint16_t port;
    char *credentials; /* base64, or NULL */
};

/* Reads http://[USER:PASSWORD@]HOST[:PORT], where the scheme may be missing. */
bool proxy_parse(const char *url, struct proxy *proxy);
/* Whether a NO_PROXY list names this host: by itself, a domain above it, a range, or "*". */
bool proxy_exempts(const char *list, const char *host, uint16_t port);
/* Asks the proxy, on `fd`, for a tunnel. -1 if it objects. */
int proxy_tunnel(const struct proxy *proxy, int fd, const char *host, uint16_t port,
                 struct objection *objection);
