/* The rules, and what they find. */
#pragma once

#include "base/memory.h"

enum audit_rule {
    RULE_PRIVILEGED,
    RULE_CONTROL_SOCKET,
    RULE_HOST_MOUNT,
    RULE_HOST_NAMESPACE,
    RULE_CAPABILITY,
    RULE_DEVICE,
    RULE_ROOT_USER,
    RULE_WRITABLE_ROOT,
    RULE_UNCONFINED,
    RULE_CREDENTIAL,
    RULE_OPEN_NETWORK,
    RULE_NO_LIMITS,
    RULE_UNPINNED_IMAGE,
    RULE_UNREAD,
    RULE_COUNT,
};

/* From medium on, a finding fails the audit. */
enum severity {
    SEVERITY_UNKNOWN,
    SEVERITY_LOW,
    SEVERITY_MEDIUM,
    SEVERITY_HIGH,
    SEVERITY_CRITICAL,
    SEVERITY_COUNT,
};

extern const struct audit_rule_text {
    const char *name, *consequence;
} audit_rules[RULE_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

struct container;

struct audit_finding {
    const struct container *container;
    enum audit_rule rule;
    enum severity severity;
    unsigned line;
    size_t order;
    const char *message, *fix;
    const char *waived_for; /* the reason; or NULL */
};

/* Text from the file goes through source_quote() first. `fix` must outlive the audit. */
void finding_add(const struct container *container, enum audit_rule rule, enum severity severity,
                 unsigned line, const char *fix, const char *format, ...) PRINTF_LIKE(6, 7);
