/* The sockets through which the broker, outside, serves a job's network. That network has only
 * loopback, so no packet leaves it: the broker carries a connection's bytes, or nothing does.
 *
 * These calls work in the caller's own network namespace, and need its capabilities. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* An address and port of the job's network that leads to the broker. */
struct door {
    uint8_t address[16]; /* IPv4 is the last four */
    bool is_v4, is_range;
    uint16_t port;
};

struct doors {
    VECTOR(struct door) all;
    size_t opened; /* how many of them are open already */
};

/* Opens the rest, and sends each new socket to `report_fd` in a struct report. */
int doors_open(const struct doors *doors, bool may_redirect, int report_fd, struct error *err);

/* redirect.c: fails where the kernel has no nftables NAT. */
int doors_redirect(const struct doors *doors, uint16_t listener);
