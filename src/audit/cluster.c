#include "audit/cluster.h"

#include <string.h>

#define DENY_EGRESS "Audit it with a NetworkPolicy of policyTypes: [Egress] and no egress rule."

struct search {
    const struct pod *pod;
    const char *kind;
    void (*visit)(struct search *search, struct spot object);
    bool selected, narrow, wide;
    struct fact token;
};

const char *object_namespace(struct spot object)
{
    const char *name = spot_text(spot_at(object, "metadata/namespace"));
    return *name ? name : "default";
}

static void search_in(struct search *search, struct spot spot)
{
    if (spot_is(spot, NODE_LIST)) {
        SPOT_EACH (item, spot, NODE_LIST)
            search_in(search, item);
    } else if (spot_has(spot, "items")) {
        search_in(search, spot_at(spot, "items"));
    } else if (spot_has(spot, "kind") &&
               strcmp(spot_text(spot_at(spot, "kind")), search->kind) == 0 &&
               strcmp(object_namespace(spot), search->pod->namespace) == 0) {
        search->visit(search, spot);
    }
}

static void search_sources(struct search *search)
{
    VECTOR_EACH (source, &search->pod->spec.source->audit->sources)
        VECTOR_EACH (document, &(*source)->tree.documents)
            if (source_spend(*source, 1))
                search_in(search, (struct spot){ *source, DIALECT_KUBERNETES, *document,
                                                 "the document", (*document)->at.line });
}

static bool meets(struct spot expression, struct spot labels)
{
    struct fact label = spot_fact(spot_named(labels, spot_text(spot_at(expression, "key"))));
    const char *operator= spot_text(spot_at(expression, "operator"));
    bool listed = false;
    SPOT_EACH (value, spot_at(expression, "values"), NODE_LIST)
        listed |= label.text && strcmp(spot_text(value), label.text) == 0;
    if (is_one_of(operator, "In NotIn"))
        return listed == is_one_of(operator, "In");
    return is_one_of(operator, label.text ? "Exists" : "DoesNotExist");
}

static bool selects(struct spot selector, struct spot labels)
{
    SPOT_EACH (wanted, spot_at(selector, "matchLabels"), NODE_MAP) {
        struct spot label = spot_named(labels, wanted.key);
        if (!label.node || strcmp(spot_text(label), spot_text(wanted)) != 0)
            return false;
    }
    SPOT_EACH (expression, spot_at(selector, "matchExpressions"), NODE_LIST)
        if (!meets(expression, labels))
            return false;
    return true;
}

/* A rule with no `to` lets out everywhere, on whichever ports. */
static bool is_wide(struct spot rule)
{
    SPOT_EACH (peer, spot_at(rule, "to"), NODE_LIST) {
        struct fact range = spot_fact(spot_at(peer, "ipBlock/cidr"));
        const char *slash = range.text ? strchr(range.text, '/') : NULL;
        if (range.variable || (slash && strtol(slash + 1, NULL, 10) < 8))
            return true;
    }
    return !spot_count(spot_at(rule, "to"), NODE_LIST);
}

/* Policies only add to each other. Other projects have a kind of this name, with other rules. */
static void visit_policy(struct search *search, struct spot policy)
{
    if (!is_one_of(spot_text(spot_at(policy, "apiVersion")),
                   "networking.k8s.io/v1 extensions/v1beta1"))
        return;
    struct spot egress = spot_at(policy, "spec/egress"),
                types = spot_at(policy, "spec/policyTypes");
    bool applies = !spot_count(types, NODE_LIST) && spot_count(egress, NODE_LIST);
    SPOT_EACH (type, types, NODE_LIST)
        applies |= strcmp(spot_text(type), "Egress") == 0;
    if (!applies ||
        !selects(spot_at(policy, "spec/podSelector"), spot_at(search->pod->metadata, "labels")))
        return;
    search->selected = true;
    SPOT_EACH (rule, egress, NODE_LIST)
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

static void visit_account(struct search *search, struct spot account)
{
    struct spot spec = search->pod->spec;
    const char *name = spot_text(spot_at(
        spec, spot_has(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount"));
    if (strcmp(spot_text(spot_at(account, "metadata/name")), *name ? name : "default") != 0)
        return;
    search->token = spot_fact(spot_at(account, "automountServiceAccountToken"));
    search->token.text = search->token.text ? search->token.text : "true";
    search->token.line = spec.line;
}

struct fact cluster_token_setting(const struct pod *pod)
{
    struct search search = { pod, "ServiceAccount", visit_account,
                             .token =
                                 spot_fact(spot_at(pod->spec, "automountServiceAccountToken")) };
    if (!search.token.text)
        search_sources(&search);
    return search.token;
}
