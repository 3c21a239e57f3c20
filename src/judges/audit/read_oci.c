/* The config.json of an OCI bundle. Nothing there has a safe default: what is left out is off. */
#include <string.h>

#include "judges/audit/known_keys.h"
#include "judges/audit/readers.h"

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

static struct config_item find_namespace(struct config_item list, const char *type)
{
    CONFIG_EACH (item, list, NODE_LIST)
        if (strcmp(config_text(config_at(item, "type")), type) == 0)
            return item;
    list.node = NULL;
    return list;
}

static void read_namespaces(struct container *container, struct config_item list)
{
    for (size_t i = 0; i < ARRAY_LEN(namespaces); i++) {
        struct config_item found = find_namespace(list, namespaces[i].type);
        const char *path = config_text(config_at(found, "path"));
        const char *mode = !found.node || strncmp(path, "/proc/1/", 8) == 0 ? "host"
                           : *path ? source_text(list.source, "ns:%s", path)
                                   : namespaces[i].own;
        container_add(container, namespaces[i].kind,
                      (struct fact){ mode, "namespaces", found.line });
    }
    struct config_item mount = find_namespace(list, "mount");
    if (!mount.node || *config_text(config_at(mount, "path")))
        finding_add(container, RULE_HOST_NAMESPACE,
                    mount.node ? SEVERITY_UNKNOWN : SEVERITY_CRITICAL, mount.line,
                    "List it in linux.namespaces, with no path.",
                    "it has no mount namespace of its own");
}

static void read_user(struct container *container, struct config_item top)
{
    struct fact uid = config_fact(config_at(top, "process/user/uid"));
    struct config_item namespace = find_namespace(config_at(top, "linux/namespaces"), "user");
    bool mapped = false, maps_root = false;
    uid.text = uid.text ? uid.text : "0";
    CONFIG_EACH (range, config_at(top, "linux/uidMappings"), NODE_LIST) {
        if (strtoul(config_text(config_at(range, "hostID")), NULL, 10) != 0)
            mapped = true;
        else if (strtoul(config_text(config_at(range, "containerID")), NULL, 10) ==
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

static void read_capabilities(struct container *container, struct config_item sets)
{
    container_add(container, FACT_CAP_DROP, (struct fact){ "ALL", sets.key, sets.line });
    if (!sets.node)
        finding_add(container, RULE_CAPABILITY, SEVERITY_UNKNOWN, sets.line,
                    "Set process.capabilities, with empty lists.",
                    "capabilities are not listed, and some runtimes then keep their own");
    bool named = config_is(sets, NODE_MAP);
    CONFIG_EACH (set, sets, named ? NODE_MAP : NODE_LIST)
        CONFIG_EACH (item, set, NODE_LIST)
            container_add(container, FACT_CAP_ADD, config_fact(item));
}

static void read_mount(struct container *container, struct config_item item)
{
    struct host_mount mount = { config_fact(config_at(item, "source")),
                                config_text(config_at(item, "destination")) };
    struct fact type = config_fact(config_at(item, "type"));
    bool binds = fact_is(type, "bind rbind");
    CONFIG_EACH (option, config_at(item, "options"), NODE_LIST) {
        binds |= fact_is(config_fact(option), "bind rbind");
        if (fact_is(config_fact(option), "ro rro rw rrw"))
            mount.read_only = fact_is(config_fact(option), "ro rro");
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

static void read_devices(struct container *container, struct config_item linux_part)
{
    CONFIG_EACH (device, config_at(linux_part, "devices"), NODE_LIST)
        container_add(container, FACT_DEVICE, config_fact(config_at(device, "path")));
    CONFIG_EACH (rule, config_at(linux_part, "resources/devices"), NODE_LIST) {
        struct fact allow = config_fact(config_at(rule, "allow"));
        const char *type = config_text(config_at(rule, "type")),
                   *major = config_text(config_at(rule, "major"));
        bool any = !*major || *major == '-', ordinary = *type == 'c' && is_one_of(major, "1 5 136");
        if (fact_is_true(allow) && !ordinary &&
            !is_one_of(config_text(config_at(rule, "access")), "m"))
            container_add(container, FACT_DEVICE_RULE,
                          fact_saying(allow, source_text(rule.source, "%s %s", *type ? type : "a",
                                                         any ? "*" : major)));
    }
    CONFIG_EACH (device, config_at(linux_part, "netDevices"), NODE_MAP)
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

static void read_hooks(struct container *container, struct config_item hooks)
{
    CONFIG_EACH (stage, hooks, NODE_MAP)
        if (config_count(stage, NODE_LIST))
            finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, stage.line,
                        "Remove the hook, or review its program.",
                        "a %s hook can add networks, devices and mounts",
                        source_quote(hooks.source, stage.key));
}

bool is_oci(struct config_item top)
{
    return config_has(top, "ociVersion");
}

void read_oci(struct config_item top)
{
    const char *name = config_text(config_at(top, "hostname"));
    struct container *container =
        container_new(top.source, top.dialect, *name ? name : "container", top.line);
    struct config_item linux_part = config_at(top, "linux"),
                       action = config_at(linux_part, "seccomp/defaultAction");
    struct fact root = config_fact(config_at(top, "root/path"));
    config_read_keys(top, keys, container);
    report_unknown_keys(container, top, oci_keys);
    config_read_keys(config_at(linux_part, "resources/unified"), unified_keys, container);
    read_namespaces(container, config_at(linux_part, "namespaces"));
    read_user(container, top);
    read_capabilities(container, config_at(top, "process/capabilities"));
    if (root.text && *root.text == '/' && !root.text[strspn(root.text, "/.")])
        container_mount(container,
                        (struct host_mount){
                            root, "/", fact_is_true(container_last(container, FACT_READ_ONLY)) });
    CONFIG_EACH (item, config_at(top, "mounts"), NODE_LIST)
        read_mount(container, item);
    if (config_count(config_at(linux_part, "maskedPaths"), NODE_LIST) ||
        config_count(config_at(linux_part, "readonlyPaths"), NODE_LIST))
        container->facts[FACT_UNMASK].count = 0;
    read_devices(container, linux_part);
    read_seccomp_profile(container, config_text(action), action.line);
    read_hooks(container, config_at(top, "hooks"));
}
