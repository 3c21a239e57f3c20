/* A job's DNS query: its name is a normal one, and its answer fits. */
#include <string.h>

#include "fuzz.h"
#include "helpers/egress/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t packet[DNS_LONGEST];
    struct dns_query query;
    char again[HOST_SIZE];
    if (size > sizeof(packet) || !dns_read_query(memcpy(packet, data, size), size, &query))
        return 0;
    REQUIRE(!*query.host ||
            (host_normalize(query.host, strlen(query.host), again) && !strcmp(again, query.host)));
    REQUIRE(query.size <= size && dns_write_answer(packet, &query, 1) <= sizeof(packet));
    return 0;
}
