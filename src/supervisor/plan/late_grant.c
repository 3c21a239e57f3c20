#include "supervisor/plan/late_grant.h"

#include "supervisor/plan/egress_grants.h"
#include "supervisor/plan/policy.h"

int late_grant_plan(const char *word, struct plan *plan, struct error *err)
{
    AUTO_POLICIES struct policies policies = { 0 };
    draft_start(plan);
    if (draft_host_word(plan, word, NULL, err) < 0)
        return err->code == ERROR_REFUSED
                   ? error_context(err, "only a public host can be granted to a running job")
                   : -1;
    if (egress_grants_settle(plan, err) < 0 || policies_load(&policies, err) < 0)
        return -1;
    VECTOR_EACH (policy, &policies.all)
        if (policy_enforce(policy, plan, err) < 0)
            return -1;
    return 0;
}
