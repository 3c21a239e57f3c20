#include "judges/audit/finding.h"

#include "judges/audit/source.h"

#define MOST_FINDINGS 20000

const struct audit_rule_text audit_rules[RULE_COUNT] = {
    [RULE_PRIVILEGED] = { "privileged",
                          "Its code can mount the host's disks and load code into the kernel." },
    [RULE_CONTROL_SOCKET] = { "control-socket",
                              "Its code can have the service behind the socket act on the host." },
    [RULE_HOST_MOUNT] = { "host-mount", "Its code can read those files and, where it may write, "
                                        "plant something that the host will run." },
    [RULE_HOST_NAMESPACE] = { "host-namespace",
                              "Its code can see and disturb what else is in that namespace." },
    [RULE_CAPABILITY] = { "capability", "Its code can use some of root's power over the kernel." },
    [RULE_DEVICE] = { "device", "Its code can reach the hardware, and any bug in its driver." },
    [RULE_ROOT_USER] = { "root-user", "Root owns every file that it is shown, and is the host's "
                                      "root after an escape, unless users are remapped." },
    [RULE_WRITABLE_ROOT] = { "writable-root", "Its code can replace the image's programs, and "
                                              "fill the host's disk." },
    [RULE_UNCONFINED] = { "unconfined",
                          "Less stands between its code and the host than usually does." },
    [RULE_CREDENTIAL] = { "credential", "Its code can read the credential, use it and leak it." },
    [RULE_OPEN_NETWORK] = { "open-network", "Its code can send data away, and reach internal "
                                            "services and the cloud's metadata address." },
    [RULE_NO_LIMITS] = { "no-limits", "Its code can starve everything else on the host." },
    [RULE_UNPINNED_IMAGE] = { "unpinned-image",
                              "What runs tomorrow may not be what was reviewed today." },
    [RULE_UNREAD] = { "unread", "What was not read could break any of the other rules." },
};

const char *const severity_names[SEVERITY_COUNT] = { "unknown", "low", "medium", "high",
                                                     "critical" };

void finding_add(const struct container *container, enum audit_rule rule, enum severity severity,
                 unsigned line, const char *fix, const char *format, ...)
{
    struct audit *audit = container->source->audit;
    if (audit->findings.count == MOST_FINDINGS)
        source_refuse(container->source, 0, "there are more than %d findings; audit it in parts",
                      MOST_FINDINGS);
    if (audit->failed)
        return;
    FORMATTED(text, format);
    struct audit_finding finding = {
        container,
        rule,
        severity,
        line,
        audit->findings.count,
        source_text(container->source, "%s", text),
        fix,
    };
    *VECTOR_ADD(&audit->findings) = finding;
}
