#include "supervisor/plan/suffix.h"

#include <string.h>

#include "supervisor/plan/draft.h"

static bool has_exception(const char *rules, const char *domain)
{
    for (const char *rule = rules; *rule; rule += strlen(rule) + 1)
        if (*rule == '!' && strcmp(rule + 1, domain) == 0)
            return true;
    return false;
}

/* A public suffix whose names the grant covers: its domain, or else one beneath that, as
 * *.amazonaws.com covers those of s3.amazonaws.com. NULL if there is none. */
static const char *covered_suffix(const char *rules, const struct network_grant *grant)
{
    if (!grant->host || *grant->host != '*')
        return NULL;
    const char *domain = grant->host + strlen("*."), *beneath = NULL;
    for (const char *rule = rules; *rule; rule += strlen(rule) + 1) {
        bool by_star = *rule == '*' && strcmp(rule + 1, strchrnul(domain, '.')) == 0;
        if (strcmp(rule, domain) == 0 || (by_star && !has_exception(rules, domain)))
            return domain;
        if (*rule != '!' && host_covers(grant->host, rule) &&
            (!beneath || strlen(rule) < strlen(beneath)))
            beneath = rule;
    }
    return beneath;
}

int suffix_vet(const struct network_grant *grant, struct error *err)
{
    const char *suffix = covered_suffix(icann_suffixes, grant);
    if (!suffix)
        return 0;
    return error_refuse(err,
                        "%s is too broad, since %s is a public suffix, under which unrelated "
                        "owners register names; name the owner's domain",
                        grant->host, suffix);
}

void suffix_warn(const struct network_plan *network, const struct notifier *notifier)
{
    VECTOR_EACH (grant, &network->grants) {
        const char *suffix = covered_suffix(private_suffixes, grant);
        if (suffix)
            notify(notifier,
                   "anyone can get a name under %s, so %s lets the job send data to a stranger; "
                   "grant only the hosts that it needs",
                   suffix, grant->host);
    }
}
