/* A request's target, against a registry that allows one package. */
#include <string.h>

#include "fuzz.h"
#include "helpers/egress/packages.h"
#include "supervisor/network/paths.h"

static void judge(const char *registry, const char *target)
{
    struct rule rule = { .grant = { .registry = xstrdup(registry), .packages.max_count = 1 } };
    struct objection objection;
    strings_add(&rule.grant.paths, "/r");
    strings_add(&rule.grant.packages.allow, "good");
    AUTO_FREE char *path = target_decoded(target);
    REQUIRE(registry_judge(&rule, "PUT", target, &objection) < 0);
    if (registry_judge(&rule, "POST", target, &objection) == 0)
        REQUIRE(strcmp(registry, "npm") == 0 && strstr(path, "/security/"));
    if (registry_judge(&rule, "GET", target, &objection) == 0)
        REQUIRE(strcasestr(path, "good") && !strstr(path, "/../") && rule.fetched.count == 1);
    else
        REQUIRE(objection.refusal == REFUSAL_PACKAGE && !rule.fetched.count);
    network_grant_free(&rule.grant);
    strings_free(&rule.fetched);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *target = xstrndup((const char *)data, size);
    judge("npm", target);
    judge("pip", target);
    return 0;
}
