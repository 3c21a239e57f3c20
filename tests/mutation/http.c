#include <string.h>

#include "base/confine/filter.h"
#include "helpers/http/exchange.h"
#include "mutation.h"

WRAP(const struct route *, route_find, struct exchange *exchange)
{
    static _Thread_local struct route opened;
    const struct route *route = __real_route_find(exchange);
    if (!mutated("server-keys") || route->access != ACCESS_KEY ||
        exchange_header(exchange, "X-API-Key"))
        return route;
    opened = *route;
    opened.access = ACCESS_OPEN;
    return &opened;
}

WRAP(const char *, exchange_header, const struct exchange *exchange, const char *name)
{
    if (mutated("server-tokens") && exchange->box && strcmp(name, "X-Access-Token") == 0)
        return exchange->box->access_token.text;
    return mutated("server-origin") && strcmp(name, "Origin") == 0
               ? NULL
               : __real_exchange_header(exchange, name);
}

WRAP(int, exchange_admit, struct exchange *exchange)
{
    int result = __real_exchange_admit(exchange);
    if (result == 0 && mutated("server-quota"))
        server.keys.items[exchange->key].quota = server.capacity;
    if (mutated("server-owners"))
        exchange->key = 0;
    if (mutated("server-body"))
        exchange->most_received = 2 * LONGEST_BODY;
    return result;
}

WRAP(const union MHD_ConnectionInfo *, MHD_get_connection_info, struct MHD_Connection *http,
     enum MHD_ConnectionInfoType type, ...)
{
    static const union MHD_ConnectionInfo empty_head;
    return type == MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE && mutated("server-head")
               ? &empty_head
               : __real_MHD_get_connection_info(http, type);
}

WRAP(int, filter_install, const struct filter *filter, struct error *err)
{
    return mutated("server-filter") ? 0 : __real_filter_install(filter, err);
}
