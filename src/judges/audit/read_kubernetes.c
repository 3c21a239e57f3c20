/* Finds the pods in Kubernetes objects. A pod is known by its shape wherever it lies, which serves
 * every built-in workload and the custom ones that embed a template. */
#include <string.h>

#include "base/text.h"
#include "judges/audit/cluster.h"
#include "judges/audit/known_keys.h"
#include "judges/audit/readers.h"

static const char workloads[] = "Pod PodTemplate ReplicationController ReplicaSet Deployment "
                                "StatefulSet DaemonSet Job CronJob";

struct object {
    const char *name, *namespace;
    size_t pods;
};

static bool is_pod_spec(struct config_item item)
{
    static const char *const lists[] = { "containers", "initContainers", "ephemeralContainers" };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        if (config_has(item, lists[i]) && config_is(config_at(item, lists[i]), NODE_LIST))
            return true;
    return false;
}

static void find_pods(struct object *object, struct config_item parent)
{
    if (!config_is(parent, NODE_MAP) && !config_is(parent, NODE_LIST))
        return;
    CONFIG_EACH (child, parent, parent.node->type) {
        if (is_pod_spec(child)) {
            struct pod pod = { child, { child.source }, object->namespace };
            if (config_has(parent, "metadata"))
                pod.metadata = config_at(parent, "metadata");
            read_pod(&pod, object->name);
            object->pods++;
        } else if (!is_one_of(child.key, "metadata status")) {
            find_pods(object, child);
        }
    }
}

/* No other kind of Kubernetes' own starts a container. */
static bool is_inert(const char *kind, const char *version)
{
    AUTO_FREE char *group = xstrndup(version, strcspn(version, "/"));
    return !is_one_of(kind, workloads) && !is_one_of(kind, "Kustomization Component") &&
           (!strchr(group, '.') || ends_with(group, ".k8s.io"));
}

static void read_persistent_volume(struct config_item top, const char *name)
{
    struct config_item spec = config_at(top, "spec");
    struct fact path =
        config_fact(config_at(spec, config_has(spec, "local") ? "local/path" : "hostPath/path"));
    container_mount(container_holder(top.source, top.dialect, name, top.line),
                    (struct host_mount){ path });
}

/* The items of a PodList and its like leave out their kind. */
static void read_object(struct config_item top, const char *implied_kind)
{
    const char *kind = config_has(top, "kind") ? config_text(config_at(top, "kind")) : implied_kind;
    if (ends_with(kind, "List") && config_has(top, "items")) {
        const char *inner = source_text(top.source, "%.*s", (int)strlen(kind) - 4, kind);
        CONFIG_EACH (item, config_at(top, "items"), NODE_LIST)
            read_object(item, *inner ? inner : "Pod");
        return;
    }
    const char *name = config_text(config_at(top, "metadata/name"));
    name = *name ? name : config_text(config_at(top, "metadata/generateName"));
    struct object object = { source_text(top.source, "%s/%s", kind, name), object_namespace(top) };
    if (strcmp(kind, "PersistentVolume") == 0)
        read_persistent_volume(top, object.name);
    if (strcmp(kind, "NetworkPolicy") == 0)
        report_unknown_keys(container_holder(top.source, top.dialect, object.name, top.line), top,
                            network_policy_keys);
    if (strcmp(kind, "CustomResourceDefinition") != 0)
        find_pods(&object, top);
    if (!object.pods && !is_inert(kind, config_text(config_at(top, "apiVersion"))))
        finding_add(container_holder(top.source, top.dialect, object.name, top.line), RULE_UNREAD,
                    SEVERITY_UNKNOWN, top.line,
                    "Audit the pods that come of it: kubectl get pods -o yaml | cordon audit -",
                    "it shows no list of containers, and may still start some");
}

bool is_kubernetes(struct config_item top)
{
    return config_has(top, "kind") &&
           (config_has(top, "apiVersion") || config_has(top, "spec") || config_has(top, "items"));
}

void read_kubernetes(struct config_item top)
{
    read_object(top, "");
}
