#include "judges/audit/judges.h"

static const char *const remedies[DIALECT_COUNT][REMEDY_COUNT] = {
    [DIALECT_COMMAND] = {
        [REMEDY_USER] = "Run it with --user 65534:65534.",
        [REMEDY_CAPABILITIES] = "Run it with --cap-drop=ALL.",
        [REMEDY_READ_ONLY] = "Run it with --read-only, and --tmpfs for scratch folders.",
        [REMEDY_NO_NEW_PRIVILEGES] = "Run it with --security-opt=no-new-privileges.",
        [REMEDY_SECCOMP] = "Leave out the seccomp option, to get the engine's own filter.",
        [REMEDY_NETWORK] = "Run it with --network=none.",
        [REMEDY_LIMITS] = "Run it with --memory, --cpus and --pids-limit.",
    },
    [DIALECT_COMPOSE] = {
        [REMEDY_USER] = "Set user: \"65534:65534\".",
        [REMEDY_CAPABILITIES] = "Set cap_drop: [ALL].",
        [REMEDY_READ_ONLY] = "Set read_only: true, and tmpfs for scratch folders.",
        [REMEDY_NO_NEW_PRIVILEGES] = "Add no-new-privileges:true to security_opt.",
        [REMEDY_NETWORK] = "Set network_mode: none, or join only networks that have internal: true.",
        [REMEDY_LIMITS] = "Set mem_limit, cpus and pids_limit.",
    },
    [DIALECT_DEVCONTAINER] = {
        [REMEDY_USER] = "Set containerUser, and remoteUser if it is there, to an ordinary user.",
        [REMEDY_CAPABILITIES] = "Add --cap-drop=ALL to runArgs.",
        [REMEDY_READ_ONLY] = "Add --read-only to runArgs, and --tmpfs for scratch folders.",
        [REMEDY_NO_NEW_PRIVILEGES] = "Add no-new-privileges to securityOpt.",
        [REMEDY_NETWORK] = "Add --network=none to runArgs.",
        [REMEDY_LIMITS] = "Add --memory, --cpus and --pids-limit to runArgs.",
    },
    [DIALECT_KUBERNETES] = {
        [REMEDY_USER] = "Set runAsNonRoot: true and a runAsUser above 0 in securityContext.",
        [REMEDY_CAPABILITIES] = "Set securityContext.capabilities.drop: [ALL].",
        [REMEDY_READ_ONLY] = "Set securityContext.readOnlyRootFilesystem: true.",
        [REMEDY_NO_NEW_PRIVILEGES] = "Set securityContext.allowPrivilegeEscalation: false.",
        [REMEDY_SECCOMP] = "Set securityContext.seccompProfile.type: RuntimeDefault.",
        [REMEDY_NETWORK] = "Remove hostNetwork, and deny egress with a NetworkPolicy.",
        [REMEDY_LIMITS] = "Set memory and cpu in resources.limits.",
    },
    [DIALECT_OCI] = {
        [REMEDY_USER] = "Set process.user.uid to one that is not the host's 0.",
        [REMEDY_READ_ONLY] = "Set root.readonly to true.",
        [REMEDY_NO_NEW_PRIVILEGES] = "Set process.noNewPrivileges to true.",
        [REMEDY_SECCOMP] = "Add linux.seccomp, with the defaultAction SCMP_ACT_ERRNO.",
        [REMEDY_NETWORK] = "List network in linux.namespaces, with no path and no device.",
        [REMEDY_LIMITS] = "Set memory.limit, cpu.quota and pids.limit in linux.resources.",
    },
};

const char *remedy(const struct container *container, enum remedy which)
{
    const char *own = remedies[container->dialect][which];
    return own ? own : remedies[DIALECT_COMMAND][which];
}

const char *remedy_remove(const struct container *container, struct fact fact)
{
    return source_text(container->source, "Remove %s.", source_quote(container->source, fact.key));
}

bool judge_doubt(const struct container *container, enum audit_rule rule, struct fact fact)
{
    if (fact.variable)
        finding_add(container, rule, SEVERITY_UNKNOWN, fact.line,
                    container->dialect == DIALECT_COMPOSE
                        ? "Write the value out, or audit what docker compose config prints."
                        : "Write the value out.",
                    "%s depends on %s, which is set elsewhere",
                    source_quote(container->source, fact.key), fact.variable);
    return fact.variable != NULL;
}
