/* The containers of one Kubernetes pod. A container's own settings come after the pod's. */
#include <string.h>

#include "audit/cluster.h"
#include "audit/known_keys.h"
#include "audit/readers.h"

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

static void read_toggles(struct container *container, struct spot map)
{
    for (const struct toggle *toggle = toggles; toggle < toggles + ARRAY_LEN(toggles); toggle++) {
        struct fact fact = spot_fact(spot_at(map, toggle->path));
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
    struct spot notes = spot_at(pod->metadata, "annotations");
    AUTO_FREE char *key = xformat("container.apparmor.security.beta.kubernetes.io/%s", name);
    container_add(container, FACT_APPARMOR, spot_fact(spot_named(notes, key)));
}

static void add_secret(struct container *container, struct spot name)
{
    if (name.node)
        container_add(container, FACT_SECRET, fact_saying(spot_fact(name), spot_text(name)));
}

static void read_environment(struct container *container, struct spot settings)
{
    SPOT_EACH (variable, spot_at(settings, "env"), NODE_LIST) {
        struct spot value = spot_at(variable, "value");
        if (value.node)
            container_add(container, FACT_VARIABLE,
                          spot_variable(spot_text(spot_at(variable, "name")), value));
        add_secret(container, spot_at(variable, "valueFrom/secretKeyRef/name"));
    }
    SPOT_EACH (from, spot_at(settings, "envFrom"), NODE_LIST)
        add_secret(container, spot_at(from, "secretRef/name"));
}

static void read_volume(struct container *container, struct spot volume, struct spot use)
{
    struct fact path = spot_fact(spot_at(volume, "hostPath/path"));
    struct fact read_only = spot_fact(spot_at(use, "readOnly"));
    const char *below = spot_text(spot_at(use, "subPath"));
    if (path.text && *below)
        path.text = source_text(use.source, "%s/%s", path.text, below);
    container_mount(container,
                    (struct host_mount){ path, spot_text(spot_at(use, "mountPath")),
                                         fact_is_true(read_only) && !read_only.variable });
    add_secret(container, spot_at(volume, "secret/secretName"));
    add_secret(container, spot_at(volume, "csi/volumeAttributes/secretProviderClass"));
    SPOT_EACH (part, spot_at(volume, "projected/sources"), NODE_LIST) {
        add_secret(container, spot_at(part, "secret/name"));
        add_secret(container, spot_at(part, "serviceAccountToken/path"));
    }
}

static void read_mounts(struct container *container, const struct pod *pod, struct spot settings,
                        bool *used)
{
    SPOT_EACH (use, spot_at(settings, "volumeMounts"), NODE_LIST) {
        const char *name = spot_text(spot_at(use, "name"));
        SPOT_EACH (volume, spot_at(pod->spec, "volumes"), NODE_LIST) {
            if (strcmp(spot_text(spot_at(volume, "name")), name) != 0)
                continue;
            used[volume_index] = true;
            read_volume(container, volume, use);
        }
    }
}

/* A resource with a vendor's name before it is handed out by a device plugin. */
static void read_devices(struct container *container, struct spot settings)
{
    SPOT_EACH (device, spot_at(settings, "volumeDevices"), NODE_LIST)
        container_add(container, FACT_DEVICE, spot_fact(spot_at(device, "devicePath")));
    SPOT_EACH (limit, spot_at(settings, "resources/limits"), NODE_MAP)
        if (strchr(limit.key, '/') && !fact_is(spot_fact(limit), "0"))
            container_add(container, strstr(limit.key, "gpu") ? FACT_GPU : FACT_DEVICE,
                          (struct fact){ limit.key, "the resource", limit.line });
    SPOT_EACH (port, spot_at(settings, "ports"), NODE_LIST) {
        struct fact number = spot_fact(spot_at(port, "hostPort"));
        const char *address = spot_text(spot_at(port, "hostIP"));
        if (number.text && !fact_is(number, "0"))
            container_add(container, FACT_PORT,
                          fact_saying(number, source_text(port.source, "%s%s%s", address,
                                                          *address ? ":" : "", number.text)));
    }
}

/* The claim's driver decides which devices, mounts and hooks come with it. */
static void judge_claims(const struct container *container, struct spot claims)
{
    SPOT_EACH (claim, claims, NODE_LIST)
        finding_add(container, RULE_DEVICE, SEVERITY_HIGH, claim.line, "Remove the claim.",
                    "it claims a device of the node (%s)",
                    source_quote(claim.source, spot_text(spot_at(claim, "name"))));
}

static void read_container(const struct pod *pod, const char *owner, struct spot settings,
                           bool *used)
{
    const char *name = spot_text(spot_at(settings, "name"));
    struct container *container =
        container_new(settings.source, settings.dialect,
                      source_text(settings.source, "%s/%s", owner, name), settings.line);
    read_annotations(container, pod, name);
    spot_read_keys(pod->spec, shared_keys, container);
    spot_read_keys(settings, shared_keys, container);
    spot_read_keys(settings, container_keys, container);
    read_toggles(container, pod->spec);
    read_toggles(container, settings);
    container_add(container, FACT_RUNTIME, spot_fact(spot_at(pod->spec, "runtimeClassName")));
    read_environment(container, settings);
    read_mounts(container, pod, settings, used);
    read_devices(container, settings);
    if (!spot_count(spot_at(pod->spec, "resourceClaims"), NODE_LIST))
        judge_claims(container, spot_at(settings, "resources/claims"));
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
    struct spot volumes = spot_at(pod->spec, "volumes");
    AUTO_FREE bool *used = xcalloc(spot_count(volumes, NODE_LIST) + 1, sizeof(*used));
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        SPOT_EACH (settings, spot_at(pod->spec, lists[i]), NODE_LIST)
            read_container(pod, owner, settings, used);
    struct container *holder =
        container_holder(volumes.source, volumes.dialect, owner, pod->spec.line);
    SPOT_EACH (volume, volumes, NODE_LIST)
        if (!used[volume_index])
            container_mount(
                holder,
                (struct host_mount){ spot_fact(spot_at(volume, "hostPath/path")), .unused = true });
    judge_claims(holder, spot_at(pod->spec, "resourceClaims"));
    report_unknown_keys(holder, pod->spec, pod_keys);
    judge_token(pod, holder);
    if (!fact_is_true(spot_fact(spot_at(pod->spec, "hostNetwork"))))
        cluster_judge_egress(pod, holder);
}
