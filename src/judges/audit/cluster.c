#include "judges/audit/cluster.h"

#include <string.h>

#define DENY_EGRESS "Audit it with a NetworkPolicy of policyTypes: [Egress] and no egress rule."

struct search {
    const struct pod *pod;
    const char *kind;
    void (*visit)(struct search *search, struct config_item object);
    bool selected, narrow, wide;
    struct fact token;
};

const char *object_namespace(struct config_item object)
{
    const char *name = config_text(config_at(object, "metadata/namespace"));
    return *name ? name : "default";
}

static void search_in(struct search *search, struct config_item item)
{
    if (config_is(item, NODE_LIST)) {
        CONFIG_EACH (each, item, NODE_LIST)
            search_in(search, each);
    } else if (config_has(item, "items")) {
        search_in(search, config_at(item, "items"));
    } else if (config_has(item, "kind") &&
               strcmp(config_text(config_at(item, "kind")), search->kind) == 0 &&
               strcmp(object_namespace(item), search->pod->namespace) == 0) {
        search->visit(search, item);
    }
}

static void search_sources(struct search *search)
{
    VECTOR_EACH (source, &search->pod->spec.source->audit->sources)
        VECTOR_EACH (document, &(*source)->tree.documents)
            if (source_spend(*source, 1))
                search_in(search, (struct config_item){ *source, DIALECT_KUBERNETES, *document,
                                                        "the document", (*document)->at.line });
}

static bool meets(struct config_item expression, struct config_item labels)
{
    struct fact label =
        config_fact(config_named(labels, config_text(config_at(expression, "key"))));
    const char *operator= config_text(config_at(expression, "operator"));
    bool listed = false;
    CONFIG_EACH (value, config_at(expression, "values"), NODE_LIST)
        listed |= label.text && strcmp(config_text(value), label.text) == 0;
    if (is_one_of(operator, "In NotIn"))
        return listed == is_one_of(operator, "In");
    return is_one_of(operator, label.text ? "Exists" : "DoesNotExist");
}

static bool selects(struct config_item selector, struct config_item labels)
{
    CONFIG_EACH (wanted, config_at(selector, "matchLabels"), NODE_MAP) {
        struct config_item label = config_named(labels, wanted.key);
        if (!label.node || strcmp(config_text(label), config_text(wanted)) != 0)
            return false;
    }
    CONFIG_EACH (expression, config_at(selector, "matchExpressions"), NODE_LIST)
        if (!meets(expression, labels))
            return false;
    return true;
}

/* A rule with no `to` lets out everywhere, on whichever ports. */
static bool is_wide(struct config_item rule)
{
    CONFIG_EACH (peer, config_at(rule, "to"), NODE_LIST) {
        struct fact range = config_fact(config_at(peer, "ipBlock/cidr"));
        const char *slash = range.text ? strchr(range.text, '/') : NULL;
        if (range.variable || (slash && strtol(slash + 1, NULL, 10) < 8))
            return true;
    }
    return !config_count(config_at(rule, "to"), NODE_LIST);
}

/* Policies only add to each other. Other projects have a kind of this name, with other rules. */
static void visit_policy(struct search *search, struct config_item policy)
{
    if (!is_one_of(config_text(config_at(policy, "apiVersion")),
                   "networking.k8s.io/v1 extensions/v1beta1"))
        return;
    struct config_item egress = config_at(policy, "spec/egress"),
                       types = config_at(policy, "spec/policyTypes");
    bool applies = !config_count(types, NODE_LIST) && config_count(egress, NODE_LIST);
    CONFIG_EACH (type, types, NODE_LIST)
        applies |= strcmp(config_text(type), "Egress") == 0;
    if (!applies ||
        !selects(config_at(policy, "spec/podSelector"), config_at(search->pod->metadata, "labels")))
        return;
    search->selected = true;
    CONFIG_EACH (rule, egress, NODE_LIST)
        *(is_wide(rule) ? &search->wide : &search->narrow) = true;
}

void cluster_judge_egress(const struct pod *pod, const struct container *container)
{
    struct search search = { pod, "NetworkPolicy", visit_policy };
    search_sources(&search);
    if (search.wide)
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_HIGH, pod->spec.line,
                    "Give each egress rule a narrow `to`.",
                    "a NetworkPolicy lets it out to any address");
    else if (search.narrow)
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_LOW, pod->spec.line,
                    "Check that the job needs each of them.",
                    "a NetworkPolicy lets it reach some peers");
    else if (!search.selected)
        finding_add(container, RULE_OPEN_NETWORK, SEVERITY_UNKNOWN, pod->spec.line, DENY_EGRESS,
                    "no NetworkPolicy in these files limits its egress, so it is open unless the "
                    "cluster has one");
}

static void visit_account(struct search *search, struct config_item account)
{
    struct config_item spec = search->pod->spec;
    const char *name = config_text(config_at(
        spec, config_has(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount"));
    if (strcmp(config_text(config_at(account, "metadata/name")), *name ? name : "default") != 0)
        return;
    search->token = config_fact(config_at(account, "automountServiceAccountToken"));
    search->token.text = search->token.text ? search->token.text : "true";
    search->token.line = spec.line;
}

struct fact cluster_token_setting(const struct pod *pod)
{
    struct search search = { pod, "ServiceAccount", visit_account,
                             .token = config_fact(
                                 config_at(pod->spec, "automountServiceAccountToken")) };
    if (!search.token.text)
        search_sources(&search);
    return search.token;
}
