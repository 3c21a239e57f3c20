/* A server's client may ask for less of the network than the profile grants, and never for more. */
#include <string.h>

#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"

/* Takes the lines of these kinds out of the plan's list, which has them in the order of the grants.
 */
static void take_reasons(struct plan *plan, struct strings *of_network, struct strings *of_secrets)
{
    size_t kept = 0;
    VECTOR_EACH (line, &plan->grants) {
        bool is_secret = strcmp(line->kind, "secret") == 0;
        if (!is_secret && !strstr(line->kind, "network") && strcmp(line->kind, "registry") != 0) {
            plan->grants.items[kept++] = *line;
            continue;
        }
        strings_take(is_secret ? of_secrets : of_network, line->why ? line->why : xstrdup(""));
        free(line->what);
    }
    plan->grants.count = kept;
}

static const char *reason_at(const struct strings *reasons, size_t index)
{
    return index < reasons->count && *reasons->items[index] ? reasons->items[index] : NULL;
}

static bool names(const char *asked, const struct network_grant *grant)
{
    return grant->host ? host_covers(asked, grant->host) : strcmp(asked, grant->registry) == 0;
}

static int keep_grant(struct plan *plan, struct network_grant *grant, const char *why,
                      const struct strings *hosts, bool *is_granted, struct error *err)
{
    bool is_whole = false;
    for (size_t i = 0; i < hosts->count; i++)
        if (names(hosts->items[i], grant))
            is_whole = is_granted[i] = true;
    for (size_t i = 0; i < hosts->count; i++) {
        /* Each part would get the whole of a cap on what is sent. */
        if (!grant->host || grant->max_sent || !host_covers(grant->host, hosts->items[i]))
            continue;
        is_granted[i] = true;
        AUTO_NETWORK_GRANT struct network_grant part = {
            xstrdup(hosts->items[i]),
            .port = grant->port,
            .private = grant->private,
            .methods = strings_copy(&grant->methods),
            .paths = strings_copy(&grant->paths),
        };
        if (!is_whole && draft_network(plan, &part, why, err) < 0)
            return -1;
    }
    return is_whole ? draft_network(plan, grant, why, err) : 0;
}

static int keep_secret(struct plan *plan, struct secret_grant *secret, const char *why,
                       const struct strings *hosts, bool *is_granted, struct error *err)
{
    bool is_wanted = false;
    for (size_t i = 0; i < hosts->count; i++)
        if (host_covers(hosts->items[i], secret->host))
            is_wanted = is_granted[i] = true;
    return is_wanted ? draft_secret(plan, secret, why, err) : 0;
}

int draft_narrow_network(struct plan *plan, const struct strings *hosts, struct error *err)
{
    AUTO_STRINGS struct strings of_network = { 0 }, of_secrets = { 0 };
    __attribute__((cleanup(network_plan_free))) struct network_plan all = {
        .grants = plan->network.grants,
        .secrets = plan->network.secrets,
    };
    AUTO_FREE bool *is_granted = xcalloc(hosts->count + 1, sizeof(bool));
    memset(&plan->network.grants, 0, sizeof(all.grants));
    memset(&plan->network.secrets, 0, sizeof(all.secrets));
    take_reasons(plan, &of_network, &of_secrets);
    for (size_t i = 0; i < all.grants.count; i++)
        if (keep_grant(plan, &all.grants.items[i], reason_at(&of_network, i), hosts, is_granted,
                       err))
            return -1;
    for (size_t i = 0; i < all.secrets.count; i++)
        if (keep_secret(plan, &all.secrets.items[i], reason_at(&of_secrets, i), hosts, is_granted,
                        err))
            return -1;
    for (size_t i = 0; i < hosts->count; i++)
        if (!is_granted[i])
            return error_refuse(err,
                                "the profile %s does not grant %.260s, and a request cannot add a "
                                "grant; ask whoever runs the server",
                                plan->profile_name, hosts->items[i]);
    return 0;
}
