/* Any bytes are a profile or a policy, or are refused with a reason. */
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "supervisor/plan/policy.h"
#include "supervisor/plan/profile.h"

static void read_as_profile(const struct tree *tree)
{
    struct plan plan;
    struct error err = { 0 };
    draft_start(&plan);
    if (profile_vet(tree, &err) < 0 || profile_read(tree, &plan, &err) < 0)
        REQUIRE(*err.text);
    VECTOR_EACH (input, &plan.inputs)
        REQUIRE(!input->target || (*input->target != '/' && !starts_with(input->target, "../")));
    VECTOR_EACH (mount, &plan.mounts)
        REQUIRE(!mount->target || (*mount->target == '/' && !strstr(mount->target, "/../")));
    VECTOR_EACH (allowance, &plan.outputs.allow)
        REQUIRE(finding_kinds[allowance->kind].allowable);
    plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TREE struct tree tree = { 0 };
    AUTO_POLICIES struct policies policies = { 0 };
    struct error err = { 0 };
    if (tree_parse(&tree, (const char *)data, size, &err) < 0) {
        REQUIRE(starts_with(err.text, "line "));
        return 0;
    }
    VECTOR_EACH (node, &tree.nodes)
        REQUIRE(!(*node)->text || utf8_valid((*node)->text, strlen((*node)->text)));
    read_as_profile(&tree);
    if (policies_read(&policies, &tree, "policy", &err) < 0)
        REQUIRE(*err.text);
    return 0;
}
