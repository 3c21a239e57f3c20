#include "supervisor/network/registry.h"

#include <string.h>

#include "supervisor/network/registry/lookup.h"

static const struct {
    const char *name;
    int (*look_up)(const struct lookup *lookup, struct error *err);
} clients[] = {
    { "npm", npm_look_up }, { "pip", pip_look_up }, { "cargo", cargo_look_up },
    { "go", go_look_up },   { "apt", apt_look_up },
};

int registry_grant(const struct network_grant *grant, struct rules *rules,
                   struct provisions *provisions, const struct notifier *notifier, int cancel_fd,
                   struct error *err)
{
    const struct lookup lookup = {
        grant, rules, rules->all.count, provisions, notifier, cancel_fd
    };
    for (size_t i = 0; i < ARRAY_LEN(clients); i++)
        if (strcmp(grant->registry, clients[i].name) == 0 && clients[i].look_up(&lookup, err) < 0)
            return error_context(err, "registry %s", grant->registry);
    if (rules->all.count > lookup.first_rule)
        return 0;
    return error_set(err,
                     "your %s names no registry that is reached by HTTP or HTTPS; configure one, "
                     "or drop the grant",
                     grant->registry);
}
