/* The containers of one Kubernetes pod. A container's own settings come after the pod's. */
#include <string.h>

#include "judges/audit/cluster.h"
#include "judges/audit/known_keys.h"

static const struct fact_key shared_keys[] = {
    { "securityContext/runAsUser", FACT_USER },
    { "securityContext/runAsNonRoot", FACT_NON_ROOT },
    { "securityContext/seccompProfile/type", FACT_SECCOMP },
    { "securityContext/appArmorProfile/type", FACT_APPARMOR },
    { "securityContext/seLinuxOptions/type", FACT_LABEL },
    { "resources/limits/memory", FACT_MEMORY },
    { "resources/limits/cpu", FACT_CPUS },
    { 0 },
};

static const struct fact_key container_keys[] = {
    { "image", FACT_IMAGE },
    { "command", FACT_WORD },
    { "args", FACT_WORD },
    { "securityContext/privileged", FACT_PRIVILEGED },
    { "securityContext/readOnlyRootFilesystem", FACT_READ_ONLY },
    { "securityContext/capabilities/add", FACT_CAP_ADD },
    { "securityContext/capabilities/drop", FACT_CAP_DROP },
    { "securityContext/procMount", FACT_UNMASK },
    { 0 },
};

/* A switch, and the fact that each of its positions stands for. */
struct toggle {
    const char *path;
    enum fact_kind kind;
    const char *on, *off;
};

static const struct toggle toggles[] = {
    { "hostPID", FACT_PID_MODE, "host", "private" },
    { "hostIPC", FACT_IPC_MODE, "host", "private" },
    { "hostNetwork", FACT_NETWORK, "host", "none" },
    { "hostUsers", FACT_USER_MODE, "", "auto" },
    { "securityContext/allowPrivilegeEscalation", FACT_NO_NEW_PRIVILEGES, "false", "true" },
    { "securityContext/windowsOptions/hostProcess", FACT_PRIVILEGED, "true", NULL },
};

static void read_toggles(struct container *container, struct config_item map)
{
    for (const struct toggle *toggle = toggles; toggle < toggles + ARRAY_LEN(toggles); toggle++) {
        struct fact fact = config_fact(config_at(map, toggle->path));
        if (fact_is_true(fact) || fact_is_false(fact))
            fact.text = fact_is_true(fact) ? toggle->on : toggle->off;
        else if (fact.text && !fact.variable)
            source_refuse(map.source, fact.line, "expected true or false in %s", fact.key);
        container_add(container, toggle->kind, fact);
    }
}

/* The older way to name a profile. */
static void read_annotations(struct container *container, const struct pod *pod, const char *name)
{
    struct config_item notes = config_at(pod->metadata, "annotations");
    AUTO_FREE char *key = xformat("container.apparmor.security.beta.kubernetes.io/%s", name);
    container_add(container, FACT_APPARMOR, config_fact(config_named(notes, key)));
}

static void add_secret(struct container *container, struct config_item name)
{
    if (name.node)
        container_add(container, FACT_SECRET, fact_saying(config_fact(name), config_text(name)));
}

static void read_environment(struct container *container, struct config_item settings)
{
    CONFIG_EACH (variable, config_at(settings, "env"), NODE_LIST) {
        struct config_item value = config_at(variable, "value");
        if (value.node)
            container_add(container, FACT_VARIABLE,
                          config_variable(config_text(config_at(variable, "name")), value));
        add_secret(container, config_at(variable, "valueFrom/secretKeyRef/name"));
    }
    CONFIG_EACH (from, config_at(settings, "envFrom"), NODE_LIST)
        add_secret(container, config_at(from, "secretRef/name"));
}

static void read_volume(struct container *container, struct config_item volume,
                        struct config_item use)
{
    struct fact path = config_fact(config_at(volume, "hostPath/path"));
    struct fact read_only = config_fact(config_at(use, "readOnly"));
    const char *below = config_text(config_at(use, "subPath"));
    if (path.text && *below)
        path.text = source_text(use.source, "%s/%s", path.text, below);
    container_mount(container,
                    (struct host_mount){ path, config_text(config_at(use, "mountPath")),
                                         fact_is_true(read_only) && !read_only.variable });
    add_secret(container, config_at(volume, "secret/secretName"));
    add_secret(container, config_at(volume, "csi/volumeAttributes/secretProviderClass"));
    CONFIG_EACH (part, config_at(volume, "projected/sources"), NODE_LIST) {
        add_secret(container, config_at(part, "secret/name"));
        add_secret(container, config_at(part, "serviceAccountToken/path"));
    }
}

static void read_mounts(struct container *container, const struct pod *pod,
                        struct config_item settings, bool *used)
{
    CONFIG_EACH (use, config_at(settings, "volumeMounts"), NODE_LIST) {
        const char *name = config_text(config_at(use, "name"));
        CONFIG_EACH (volume, config_at(pod->spec, "volumes"), NODE_LIST) {
            if (strcmp(config_text(config_at(volume, "name")), name) != 0)
                continue;
            used[volume_index] = true;
            read_volume(container, volume, use);
        }
    }
}

/* A resource with a vendor's name before it is handed out by a device plugin. */
static void read_devices(struct container *container, struct config_item settings)
{
    CONFIG_EACH (device, config_at(settings, "volumeDevices"), NODE_LIST)
        container_add(container, FACT_DEVICE, config_fact(config_at(device, "devicePath")));
    CONFIG_EACH (limit, config_at(settings, "resources/limits"), NODE_MAP)
        if (strchr(limit.key, '/') && !fact_is(config_fact(limit), "0"))
            container_add(container, strstr(limit.key, "gpu") ? FACT_GPU : FACT_DEVICE,
                          (struct fact){ limit.key, "the resource", limit.line });
    CONFIG_EACH (port, config_at(settings, "ports"), NODE_LIST) {
        struct fact number = config_fact(config_at(port, "hostPort"));
        const char *address = config_text(config_at(port, "hostIP"));
        if (number.text && !fact_is(number, "0"))
            container_add(container, FACT_PORT,
                          fact_saying(number, source_text(port.source, "%s%s%s", address,
                                                          *address ? ":" : "", number.text)));
    }
}

/* The claim's driver decides which devices, mounts and hooks come with it. */
static void judge_claims(const struct container *container, struct config_item claims)
{
    CONFIG_EACH (claim, claims, NODE_LIST)
        finding_add(container, RULE_DEVICE, SEVERITY_HIGH, claim.line, "Remove the claim.",
                    "it claims a device of the node (%s)",
                    source_quote(claim.source, config_text(config_at(claim, "name"))));
}

static void read_container(const struct pod *pod, const char *owner, struct config_item settings,
                           bool *used)
{
    const char *name = config_text(config_at(settings, "name"));
    struct container *container =
        container_new(settings.source, settings.dialect,
                      source_text(settings.source, "%s/%s", owner, name), settings.line);
    read_annotations(container, pod, name);
    config_read_keys(pod->spec, shared_keys, container);
    config_read_keys(settings, shared_keys, container);
    config_read_keys(settings, container_keys, container);
    read_toggles(container, pod->spec);
    read_toggles(container, settings);
    container_add(container, FACT_RUNTIME, config_fact(config_at(pod->spec, "runtimeClassName")));
    read_environment(container, settings);
    read_mounts(container, pod, settings, used);
    read_devices(container, settings);
    if (!config_count(config_at(pod->spec, "resourceClaims"), NODE_LIST))
        judge_claims(container, config_at(settings, "resources/claims"));
    container->partial = !container->facts[FACT_IMAGE].count;
    if (container->partial)
        finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, settings.line,
                    "Audit the whole object, as kubectl kustomize prints it.",
                    "it has no image, so it is part of a container");
}

static void judge_token(const struct pod *pod, const struct container *holder)
{
    static const char fix[] = "Set automountServiceAccountToken: false.";
    struct fact token = cluster_token_setting(pod);
    if (fact_is_true(token))
        finding_add(holder, RULE_CREDENTIAL, SEVERITY_MEDIUM, token.line, fix,
                    "it gets a token for the cluster's API");
    else if (!fact_is_false(token) || token.variable)
        finding_add(holder, RULE_CREDENTIAL, SEVERITY_UNKNOWN, token.line, fix,
                    "it gets a token for the cluster's API, unless its ServiceAccount says not");
}

void read_pod(const struct pod *pod, const char *owner)
{
    static const char *const lists[] = { "initContainers", "containers", "ephemeralContainers" };
    struct config_item volumes = config_at(pod->spec, "volumes");
    AUTO_FREE bool *used = xcalloc(config_count(volumes, NODE_LIST) + 1, sizeof(*used));
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        CONFIG_EACH (settings, config_at(pod->spec, lists[i]), NODE_LIST)
            read_container(pod, owner, settings, used);
    struct container *holder =
        container_holder(volumes.source, volumes.dialect, owner, pod->spec.line);
    CONFIG_EACH (volume, volumes, NODE_LIST)
        if (!used[volume_index])
            container_mount(holder,
                            (struct host_mount){ config_fact(config_at(volume, "hostPath/path")),
                                                 .unused = true });
    judge_claims(holder, config_at(pod->spec, "resourceClaims"));
    report_unknown_keys(holder, pod->spec, pod_keys);
    judge_token(pod, holder);
    if (!fact_is_true(config_fact(config_at(pod->spec, "hostNetwork"))))
        cluster_judge_egress(pod, holder);
}
