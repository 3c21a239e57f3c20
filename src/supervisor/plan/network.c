#include "supervisor/plan/network.h"

#include <string.h>

#include "base/text.h"

bool host_covers(const char *granted, const char *host)
{
    return *granted == '*' ? ends_with(host, granted + 1) : strcmp(granted, host) == 0;
}

bool network_grant_covers(const struct network_grant *grant, const char *host, uint16_t port)
{
    return grant->host && host_covers(grant->host, host) &&
           (grant->port ? port == grant->port : port == 80 || port == 443);
}

void network_grant_free(struct network_grant *grant)
{
    free(grant->host);
    free(grant->registry);
    strings_free(&grant->methods);
    strings_free(&grant->paths);
    strings_free(&grant->packages.allow);
}

void secret_grant_free(struct secret_grant *secret)
{
    free(secret->name);
    free(secret->host);
    free(secret->header);
    free(secret->query);
    free(secret->file);
    strings_free(&secret->mint);
    strings_free(&secret->revoke);
}

void network_plan_free(struct network_plan *network)
{
    VECTOR_EACH (grant, &network->grants)
        network_grant_free(grant);
    VECTOR_EACH (secret, &network->secrets)
        secret_grant_free(secret);
    free(network->grants.items);
    free(network->secrets.items);
    free(network->published.items);
    strings_free(&network->authorities);
}
