/* The job's DNS queries and their answers. Nothing is ever forwarded. No side effects. */
#pragma once

#include "base/host/address.h"

#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28
#define DNS_LONGEST 512

struct dns_query {
    char host[HOST_SIZE]; /* "" if the name is no host name */
    uint16_t type;
    size_t size; /* of the header and the question */
};

bool dns_read_query(const uint8_t *packet, size_t size, struct dns_query *query);
/* Turns the query into its answer, in place, and returns the size. `stand_in` is 0 for a name that
 * does not exist. */
size_t dns_write_answer(uint8_t packet[DNS_LONGEST], const struct dns_query *query,
                        uint32_t stand_in);
