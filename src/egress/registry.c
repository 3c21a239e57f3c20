#include "egress/registry.h"

int registry_grant(const struct network_grant *grant, struct rules *rules,
                   struct provisions *provisions, const struct notifier *notifier,
                   struct error *err)
{
    (void)rules;
    (void)provisions;
    (void)notifier;
    return error_set(err, "this version cannot grant the registry %s; use --allow-host",
                     grant->registry);
}
