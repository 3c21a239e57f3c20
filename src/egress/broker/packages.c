#include "egress/broker/packages.h"

#include <string.h>

int registry_judge(struct rule *rule, const char *method, const char *target,
                   struct objection *objection)
{
    (void)rule;
    (void)target;
    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return 0;
    return object(objection, REFUSAL_REQUEST, "%.20s to a registry, which is read-only", method);
}

int registry_charge(struct rule *rule, uint64_t bytes, struct objection *objection)
{
    uint64_t most = rule->grant.packages.max_bytes;
    if (__atomic_add_fetch(&rule->fetched_bytes, bytes, __ATOMIC_RELAXED) <= most || !most)
        return 0;
    return object(objection, REFUSAL_PACKAGE, "more was fetched than packages.max_bytes");
}
