/* The config.json of an OCI bundle. Nothing there has a safe default: what is left out is off. */
#include <string.h>

#include "audit/known_keys.h"
#include "audit/readers.h"

static const struct fact_key keys[] = {
    { "process/args", FACT_WORD },
    { "process/env", FACT_VARIABLE },
    { "process/noNewPrivileges", FACT_NO_NEW_PRIVILEGES },
    { "process/apparmorProfile", FACT_APPARMOR },
    { "root/readonly", FACT_READ_ONLY },
    { "linux/resources/memory/limit", FACT_MEMORY },
    { "linux/resources/cpu/quota", FACT_CPU_SHARE },
    { "linux/resources/cpu/cpus", FACT_CPU_SHARE },
    { "linux/resources/pids/limit", FACT_PIDS },
    { 0 },
};

static const struct fact_key unified_keys[] = {
    { "memory.max", FACT_MEMORY },
    { "cpu.max", FACT_CPU_SHARE },
    { "pids.max", FACT_PIDS },
    { 0 },
};

static const struct {
    const char *type;
    enum fact_kind kind;
    const char *own;
} namespaces[] = {
    { "pid", FACT_PID_MODE, "private" }, { "ipc", FACT_IPC_MODE, "private" },
    { "uts", FACT_UTS_MODE, "private" }, { "cgroup", FACT_CGROUP_MODE, "private" },
    { "network", FACT_NETWORK, "none" },
};

static struct spot find_namespace(struct spot list, const char *type)
{
    SPOT_EACH (item, list, NODE_LIST)
        if (strcmp(spot_text(spot_at(item, "type")), type) == 0)
            return item;
    list.node = NULL;
    return list;
}

static void read_namespaces(struct container *container, struct spot list)
{
    for (size_t i = 0; i < ARRAY_LEN(namespaces); i++) {
        struct spot found = find_namespace(list, namespaces[i].type);
        const char *path = spot_text(spot_at(found, "path"));
        const char *mode = !found.node || strncmp(path, "/proc/1/", 8) == 0 ? "host"
                           : *path ? source_text(list.source, "ns:%s", path)
                                   : namespaces[i].own;
        container_add(container, namespaces[i].kind,
                      (struct fact){ mode, "namespaces", found.line });
    }
    struct spot mount = find_namespace(list, "mount");
    if (!mount.node || *spot_text(spot_at(mount, "path")))
        finding_add(container, RULE_HOST_NAMESPACE,
                    mount.node ? SEVERITY_UNKNOWN : SEVERITY_CRITICAL, mount.line,
                    "List it in linux.namespaces, with no path.",
                    "it has no mount namespace of its own");
}

static void read_user(struct container *container, struct spot top)
{
    struct fact uid = spot_fact(spot_at(top, "process/user/uid"));
    struct spot namespace = find_namespace(spot_at(top, "linux/namespaces"), "user");
    bool mapped = false, maps_root = false;
    uid.text = uid.text ? uid.text : "0";
    SPOT_EACH (range, spot_at(top, "linux/uidMappings"), NODE_LIST) {
        if (strtoul(spot_text(spot_at(range, "hostID")), NULL, 10) != 0)
            mapped = true;
        else if (strtoul(spot_text(spot_at(range, "containerID")), NULL, 10) ==
                 strtoul(uid.text, NULL, 10))
            maps_root = true;
    }
    container_add(container, FACT_USER, namespace.node && maps_root ? fact_saying(uid, "0") : uid);
    if (namespace.node && mapped && !maps_root)
        container_add(container, FACT_USER_MODE,
                      (struct fact){ "auto", "namespaces", namespace.line });
    if (!namespace.node)
        finding_add(container, RULE_HOST_NAMESPACE, SEVERITY_LOW, namespace.line,
                    "List it in linux.namespaces, with uidMappings and gidMappings.",
                    "it shares the host's user namespace");
}

static void read_capabilities(struct container *container, struct spot sets)
{
    container_add(container, FACT_CAP_DROP, (struct fact){ "ALL", sets.key, sets.line });
    if (!sets.node)
        finding_add(container, RULE_CAPABILITY, SEVERITY_UNKNOWN, sets.line,
                    "Set process.capabilities, with empty lists.",
                    "capabilities are not listed, and some runtimes then keep their own");
    bool named = spot_is(sets, NODE_MAP);
    SPOT_EACH (set, sets, named ? NODE_MAP : NODE_LIST)
        SPOT_EACH (item, set, NODE_LIST)
            container_add(container, FACT_CAP_ADD, spot_fact(item));
}

static void read_mount(struct container *container, struct spot item)
{
    struct host_mount mount = { spot_fact(spot_at(item, "source")),
                                spot_text(spot_at(item, "destination")) };
    struct fact type = spot_fact(spot_at(item, "type"));
    bool binds = fact_is(type, "bind rbind");
    SPOT_EACH (option, spot_at(item, "options"), NODE_LIST) {
        binds |= fact_is(spot_fact(option), "bind rbind");
        if (fact_is(spot_fact(option), "ro rro rw rrw"))
            mount.read_only = fact_is(spot_fact(option), "ro rro");
    }
    if (binds || (mount.source.text && strncmp(mount.source.text, "/dev/", 5) == 0 &&
                  !fact_is(type, "tmpfs devpts mqueue")))
        container_mount(container, mount);
    else if (fact_is(type, "devtmpfs"))
        container_add(container, FACT_DEVICE, fact_saying(type, "/dev"));
    else if (fact_is(type, "sysfs cgroup cgroup2 debugfs") && !mount.read_only)
        finding_add(container, RULE_UNCONFINED, SEVERITY_HIGH, type.line, "Add ro to its options.",
                    "%s is mounted writable", type.text);
    else if (fact_is(type, "proc") && !mount.read_only)
        container_add(container, FACT_UNMASK, fact_saying(type, "proc"));
}

static void read_devices(struct container *container, struct spot linux_part)
{
    SPOT_EACH (device, spot_at(linux_part, "devices"), NODE_LIST)
        container_add(container, FACT_DEVICE, spot_fact(spot_at(device, "path")));
    SPOT_EACH (rule, spot_at(linux_part, "resources/devices"), NODE_LIST) {
        struct fact allow = spot_fact(spot_at(rule, "allow"));
        const char *type = spot_text(spot_at(rule, "type")),
                   *major = spot_text(spot_at(rule, "major"));
        bool any = !*major || *major == '-', ordinary = *type == 'c' && is_one_of(major, "1 5 136");
        if (fact_is_true(allow) && !ordinary && !is_one_of(spot_text(spot_at(rule, "access")), "m"))
            container_add(container, FACT_DEVICE_RULE,
                          fact_saying(allow, source_text(rule.source, "%s %s", *type ? type : "a",
                                                         any ? "*" : major)));
    }
    SPOT_EACH (device, spot_at(linux_part, "netDevices"), NODE_MAP)
        container_add(container, FACT_NETWORK,
                      (struct fact){ "bridge", "netDevices", device.line });
}

void read_seccomp_profile(struct container *container, const char *default_action, unsigned line)
{
    const char *mode = !*default_action ? "unconfined" : "builtin";
    container_add(container, FACT_SECCOMP, (struct fact){ mode, "seccomp", line });
    if (is_one_of(default_action, "SCMP_ACT_ALLOW SCMP_ACT_LOG"))
        finding_add(container, RULE_UNCONFINED, SEVERITY_MEDIUM, line,
                    "Make defaultAction SCMP_ACT_ERRNO, and list what is allowed.",
                    "its seccomp profile allows every system call that it does not list");
}

static void read_hooks(struct container *container, struct spot hooks)
{
    SPOT_EACH (stage, hooks, NODE_MAP)
        if (spot_count(stage, NODE_LIST))
            finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, stage.line,
                        "Remove the hook, or review its program.",
                        "a %s hook can add networks, devices and mounts",
                        source_quote(hooks.source, stage.key));
}

bool is_oci(struct spot top)
{
    return spot_has(top, "ociVersion");
}

void read_oci(struct spot top)
{
    const char *name = spot_text(spot_at(top, "hostname"));
    struct container *container =
        container_new(top.source, top.dialect, *name ? name : "container", top.line);
    struct spot linux_part = spot_at(top, "linux"),
                action = spot_at(linux_part, "seccomp/defaultAction");
    struct fact root = spot_fact(spot_at(top, "root/path"));
    spot_read_keys(top, keys, container);
    report_unknown_keys(container, top, oci_keys);
    spot_read_keys(spot_at(linux_part, "resources/unified"), unified_keys, container);
    read_namespaces(container, spot_at(linux_part, "namespaces"));
    read_user(container, top);
    read_capabilities(container, spot_at(top, "process/capabilities"));
    if (root.text && *root.text == '/' && !root.text[strspn(root.text, "/.")])
        container_mount(container,
                        (struct host_mount){
                            root, "/", fact_is_true(container_last(container, FACT_READ_ONLY)) });
    SPOT_EACH (item, spot_at(top, "mounts"), NODE_LIST)
        read_mount(container, item);
    if (spot_count(spot_at(linux_part, "maskedPaths"), NODE_LIST) ||
        spot_count(spot_at(linux_part, "readonlyPaths"), NODE_LIST))
        container->facts[FACT_UNMASK].count = 0;
    read_devices(container, linux_part);
    read_seccomp_profile(container, spot_text(action), action.line);
    read_hooks(container, spot_at(top, "hooks"));
}
