/* The host policy: a ceiling that neither a profile nor a flag may pass. */
#pragma once

#include "base/formats/tree.h"
#include "supervisor/plan/draft.h"

/* What a policy does not mention is not restricted. What it lists as [] is forbidden. */
struct allowed {
    bool restricted;
    struct strings items;
};

struct policy {
    char *path;
    struct digest digest;
    struct limits limits; /* 0 is no ceiling */
    uint64_t budget[BUDGET_COUNT];
    bool strict, credential_files, mint, caches;
    struct allowed input_folders, mount_folders, variables, findings;
    struct allowed hosts, private_hosts; /* each as HOST:PORT */
    struct allowed registries, secrets;
    struct allowed published; /* the host's ports, each as PORT or FIRST-LAST */
};

/* The machine's own and the one in $CORDON_POLICY. Each applies in full, so neither can loosen. */
struct policies {
    VECTOR(struct policy) all;
};

#define AUTO_POLICIES __attribute__((cleanup(policies_free)))

int policies_load(struct policies *policies, struct error *err);
/* Adds the policy in a tree. */
int policies_read(struct policies *policies, const struct tree *tree, const char *path,
                  struct error *err);
void policies_free(struct policies *policies);

/* Refuses the grants and the set limits that pass the policy. The plan's paths are resolved. */
int policy_enforce(const struct policy *policy, struct plan *plan, struct error *err);
/* The same for the variables alone. */
int policy_enforce_variables(const struct policy *policy, const struct plan *plan,
                             struct error *err);
/* For the grants that cordon adds by itself, which are left out where they would be refused. */
bool policies_allow_mount(const struct policies *policies, const char *path);
bool policies_allow_variable(const struct policies *policies, const char *name);
bool policies_allow_finding(const struct policies *policies, const char *kind);
