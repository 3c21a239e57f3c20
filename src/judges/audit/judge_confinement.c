/* host-namespace, unconfined and writable-root. */
#include <string.h>

#include "base/text.h"
#include "judges/audit/judges.h"

/* The host's cgroup namespace is the default wherever cgroups are of the first version. */
static const struct namespace_rule {
    const char *name;
    enum fact_kind kind;
    enum severity severity;
} namespaces[] = {
    { "process", FACT_PID_MODE, SEVERITY_CRITICAL },
    { "network", FACT_NETWORK, SEVERITY_HIGH },
    { "IPC", FACT_IPC_MODE, SEVERITY_HIGH },
    { "host name", FACT_UTS_MODE, SEVERITY_MEDIUM },
    { "user", FACT_USER_MODE, SEVERITY_MEDIUM },
    { "cgroup", FACT_CGROUP_MODE, SEVERITY_LOW },
};

static bool joins_another(const char *mode)
{
    return starts_with(mode, "container:") || starts_with(mode, "service:") ||
           starts_with(mode, "ns:") || starts_with(mode, "pod:");
}

static void judge_namespace(const struct container *container,
                            const struct namespace_rule *namespace, struct fact mode)
{
    if (!mode.text)
        return;
    const char *fix = container->dialect == DIALECT_OCI
                          ? "List it in linux.namespaces, with no path."
                          : remedy_remove(container, mode);
    if (fact_is(mode, "host name=host") || starts_with(mode.text, "ns:/proc/1/"))
        finding_add(container, RULE_HOST_NAMESPACE, namespace->severity, mode.line, fix,
                    "it shares the host's %s namespace", namespace->name);
    else if (joins_another(mode.text))
        finding_add(container, RULE_HOST_NAMESPACE, SEVERITY_UNKNOWN, mode.line, fix,
                    "it joins the %s namespace of %s, which may be the host's", namespace->name,
                    source_quote(container->source, mode.text));
    else
        judge_doubt(container, RULE_HOST_NAMESPACE, mode);
}

static void judge_namespaces(const struct container *container)
{
    for (const struct namespace_rule *row = namespaces; row < namespaces + ARRAY_LEN(namespaces);
         row++) {
        if (row->kind != FACT_NETWORK)
            judge_namespace(container, row, container_last(container, row->kind));
        else
            VECTOR_EACH (network, &container->facts[FACT_NETWORK])
                judge_namespace(container, row, *network);
    }
}

const char *runtime_isolation(const struct container *container)
{
    struct fact runtime = container_last(container, FACT_RUNTIME);
    if (!runtime.text || runtime.variable)
        return NULL;
    if (strstr(runtime.text, "runsc") || strstr(runtime.text, "gvisor"))
        return "gvisor";
    return strstr(runtime.text, "kata") ? "vm" : NULL;
}

static void judge_seccomp(const struct container *container)
{
    struct fact seccomp = container_last(container, FACT_SECCOMP);
    const char *fix = starts_with(seccomp.key, "the feature") ? remedy_remove(container, seccomp)
                                                              : remedy(container, REMEDY_SECCOMP);
    if (fact_is(seccomp, "unconfined"))
        finding_add(container, RULE_UNCONFINED, SEVERITY_HIGH, seccomp.line, fix,
                    "no seccomp filter limits its system calls");
    else if (!seccomp.text && container->dialect == DIALECT_KUBERNETES && !container->partial)
        finding_add(container, RULE_UNCONFINED,
                    runtime_isolation(container) ? SEVERITY_LOW : SEVERITY_MEDIUM, seccomp.line,
                    fix, "it names no seccomp profile, and by default Kubernetes applies none");
    else if (!judge_doubt(container, RULE_UNCONFINED, seccomp) && seccomp.text &&
             !fact_is(seccomp, "builtin default RuntimeDefault"))
        finding_add(container, RULE_UNCONFINED, SEVERITY_UNKNOWN, seccomp.line, fix,
                    "its seccomp profile is in a file that was not read");
}

/* A setting of the kind that is one of `values`, or with NULL, that is not one of `harmless`. */
static const struct loosening {
    enum fact_kind kind;
    const char *values, *harmless;
    const char *message;
} loosenings[] = {
    { FACT_APPARMOR, "unconfined", NULL, "AppArmor does not confine it" },
    { FACT_LABEL, "disable true spc_t unconfined_t type:spc_t type:unconfined_t", NULL,
      "SELinux does not confine it" },
    { FACT_UNMASK, NULL, "Default false",
      "the kernel's controls in /proc and /sys are not masked" },
};

static void judge_loosening(const struct container *container, const struct loosening *row,
                            struct fact fact)
{
    if (fact.text && !fact.open &&
        (row->values ? fact_is(fact, row->values) : !fact_is(fact, row->harmless)))
        finding_add(container, RULE_UNCONFINED, SEVERITY_HIGH, fact.line,
                    container->dialect == DIALECT_OCI && row->kind == FACT_UNMASK
                        ? "Add linux.maskedPaths and linux.readonlyPaths."
                        : "Remove that setting.",
                    "%s", row->message);
    else
        judge_doubt(container, RULE_UNCONFINED, fact);
}

static void judge_loosenings(const struct container *container)
{
    for (const struct loosening *row = loosenings; row < loosenings + ARRAY_LEN(loosenings);
         row++) {
        if (row->kind < FACT_CPU_SHARE)
            judge_loosening(container, row, container_last(container, row->kind));
        else
            VECTOR_EACH (fact, &container->facts[row->kind])
                judge_loosening(container, row, *fact);
    }
}

/* Whether a protection that must be asked for is surely off. */
static bool lacks(const struct container *container, enum audit_rule rule, struct fact fact)
{
    if (fact_is_true(fact) || fact.open) {
        judge_doubt(container, rule, fact);
        return false;
    }
    return fact.text || !container->partial;
}

void judge_confinement(const struct container *container)
{
    struct fact read_only = container_last(container, FACT_READ_ONLY);
    struct fact sealed = container_last(container, FACT_NO_NEW_PRIVILEGES);
    judge_namespaces(container);
    judge_seccomp(container);
    judge_loosenings(container);
    if (lacks(container, RULE_UNCONFINED, sealed))
        finding_add(container, RULE_UNCONFINED, SEVERITY_LOW, sealed.line,
                    remedy(container, REMEDY_NO_NEW_PRIVILEGES),
                    "a setuid program of the image can raise its privileges");
    if (lacks(container, RULE_WRITABLE_ROOT, read_only))
        finding_add(container, RULE_WRITABLE_ROOT, SEVERITY_MEDIUM, read_only.line,
                    remedy(container, REMEDY_READ_ONLY), "its root file system is writable");
}
