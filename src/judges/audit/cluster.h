/* A Kubernetes pod, and what other objects in any of the audited files say about it. */
#pragma once

#include "judges/audit/config_item.h"

struct pod {
    struct config_item spec, metadata;
    const char *namespace;
};

/* `owner` names it in findings: "Deployment/web". */
void read_pod(const struct pod *pod, const char *owner);

/* That of an object at the top of a document or in a list. */
const char *object_namespace(struct config_item object);
/* Reports how far the NetworkPolicies that select the pod close its way out. */
void cluster_judge_egress(const struct pod *pod, const struct container *container);
/* automountServiceAccountToken, of the pod or else of its ServiceAccount. */
struct fact cluster_token_setting(const struct pod *pod);
