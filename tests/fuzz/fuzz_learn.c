/* Whatever names a job chose, the learned profile is printable, loads, and grants only public hosts
 * that are named exactly. Each line of the input is a blocked host, after a byte for its port. */
#include <string.h>

#include "base/formats/json_text.h"
#include "fuzz.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/learn.h"
#include "supervisor/plan/profile.h"

#define MOST_ENTRIES 400

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *lines = xstrndup((const char *)data, size);
    json_t *connections = json_array();
    for (char *rest = lines, *line;
         json_array_size(connections) < MOST_ENTRIES && (line = strsep(&rest, "\n")) && *line;)
        json_array_append_new(
            connections, json_pack("{ss ss si so}", "verdict", "blocked", "reason", "not granted",
                                   "port", (unsigned char)*line - 1, "host", json_text(line + 1)));
    json_auto_t *record = json_pack("{so}", "connections", connections);
    AUTO_LEARNED struct learned learned = learn_from(record);
    AUTO_FREE char *text = learned_profile(&learned, "id");
    for (const char *at = text; *at; at++)
        REQUIRE(*at == '\n' || (*at >= ' ' && *at <= '~'));
    AUTO_TREE struct tree tree = { 0 };
    AUTO_PLAN struct plan plan;
    struct error err;
    draft_start(&plan);
    REQUIRE(tree_parse(&tree, text, strlen(text), &err) == 0 &&
            profile_read(&tree, &plan, &err) == 0);
    REQUIRE(plan.grants.count == json_array_size(learned.proposed));
    VECTOR_EACH (grant, &plan.network.grants)
        REQUIRE(grant->host && *grant->host != '*' && !grant->private);
    return 0;
}
