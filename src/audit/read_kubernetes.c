/* Finds the pods in Kubernetes objects. A pod is known by its shape wherever it lies, which serves
 * every built-in workload and the custom ones that embed a template. */
#include <string.h>

#include "audit/cluster.h"
#include "audit/known_keys.h"
#include "audit/readers.h"
#include "base/text.h"

static const char workloads[] = "Pod PodTemplate ReplicationController ReplicaSet Deployment "
                                "StatefulSet DaemonSet Job CronJob";

struct object {
    const char *name, *namespace;
    size_t pods;
};

static bool is_pod_spec(struct spot spot)
{
    static const char *const lists[] = { "containers", "initContainers", "ephemeralContainers" };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        if (spot_has(spot, lists[i]) && spot_is(spot_at(spot, lists[i]), NODE_LIST))
            return true;
    return false;
}

static void find_pods(struct object *object, struct spot parent)
{
    if (!spot_is(parent, NODE_MAP) && !spot_is(parent, NODE_LIST))
        return;
    SPOT_EACH (child, parent, parent.node->type) {
        if (is_pod_spec(child)) {
            struct pod pod = { child, { child.source }, object->namespace };
            if (spot_has(parent, "metadata"))
                pod.metadata = spot_at(parent, "metadata");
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

static void read_persistent_volume(struct spot top, const char *name)
{
    struct spot spec = spot_at(top, "spec");
    struct fact path =
        spot_fact(spot_at(spec, spot_has(spec, "local") ? "local/path" : "hostPath/path"));
    container_mount(container_holder(top.source, top.dialect, name, top.line),
                    (struct host_mount){ path });
}

/* The items of a PodList and its like leave out their kind. */
static void read_object(struct spot top, const char *implied_kind)
{
    const char *kind = spot_has(top, "kind") ? spot_text(spot_at(top, "kind")) : implied_kind;
    if (ends_with(kind, "List") && spot_has(top, "items")) {
        const char *inner = source_text(top.source, "%.*s", (int)strlen(kind) - 4, kind);
        SPOT_EACH (item, spot_at(top, "items"), NODE_LIST)
            read_object(item, *inner ? inner : "Pod");
        return;
    }
    const char *name = spot_text(spot_at(top, "metadata/name"));
    name = *name ? name : spot_text(spot_at(top, "metadata/generateName"));
    struct object object = { source_text(top.source, "%s/%s", kind, name), object_namespace(top) };
    if (strcmp(kind, "PersistentVolume") == 0)
        read_persistent_volume(top, object.name);
    if (strcmp(kind, "NetworkPolicy") == 0)
        report_unknown_keys(container_holder(top.source, top.dialect, object.name, top.line), top,
                            network_policy_keys);
    if (strcmp(kind, "CustomResourceDefinition") != 0)
        find_pods(&object, top);
    if (!object.pods && !is_inert(kind, spot_text(spot_at(top, "apiVersion"))))
        finding_add(container_holder(top.source, top.dialect, object.name, top.line), RULE_UNREAD,
                    SEVERITY_UNKNOWN, top.line,
                    "Audit the pods that come of it: kubectl get pods -o yaml | cordon audit -",
                    "it shows no list of containers, and may still start some");
}

bool is_kubernetes(struct spot top)
{
    return spot_has(top, "kind") &&
           (spot_has(top, "apiVersion") || spot_has(top, "spec") || spot_has(top, "items"));
}

void read_kubernetes(struct spot top)
{
    read_object(top, "");
}
