#include "judges/audit/waivers.h"

#include <string.h>

#include "judges/audit/report.h"
#include "judges/audit/source.h"

static const char *text_of(const struct node *map, const char *key)
{
    const struct node *value = node_get(map, key);
    return value && value->type == NODE_SCALAR && *value->text ? value->text : NULL;
}

static int apply(struct audit *audit, const struct node *waiver, struct error *err)
{
    const char *name = text_of(waiver, "rule"), *match = text_of(waiver, "match"),
               *why = text_of(waiver, "why");
    if (!name || !why || waiver->members.count != (match ? 3 : 2))
        return error_at(err, waiver->at, "a waiver has a rule, a why, and perhaps a match");
    enum audit_rule rule = 0;
    while (rule < RULE_COUNT && strcmp(audit_rules[rule].name, name) != 0)
        rule++;
    if (rule == RULE_COUNT)
        return error_at(err, waiver->at, "there is no rule \"%.80s\"", name);
    VECTOR_EACH (finding, &audit->findings) {
        AUTO_FREE char *line = audit_finding_line(finding);
        if (finding->rule == rule && !finding->waived_for && (!match || strstr(line, match)))
            finding->waived_for = source_text(finding->container->source, "%s", why);
    }
    return 0;
}

static int apply_all(struct audit *audit, const char *path, struct error *err)
{
    AUTO_TREE struct tree tree = { 0 };
    if (tree_read(&tree, path, AUDIT_MOST_BYTES / 16, err) < 0)
        return -1;
    const struct node *list =
        tree.documents.count == 1 ? node_get(tree.documents.items[0], "waive") : NULL;
    if (!list || list->type != NODE_LIST)
        return error_set(err, "expected a list under \"waive\"");
    VECTOR_EACH (waiver, &list->members)
        if (apply(audit, waiver->value, err) < 0)
            return -1;
    return 0;
}

int audit_waive(struct audit *audit, const char *path, struct error *err)
{
    if (apply_all(audit, path, err) < 0)
        return error_context(err, "%s", path);
    audit_settle(audit);
    return 0;
}
