/* What `docker inspect` and `podman inspect` say of a container. */
#include <jansson.h>
#include <string.h>

#include "base/formats/json_text.h"
#include "judges/audit/known_keys.h"
#include "judges/audit/readers.h"
#include "judges/audit/volume.h"

static const struct fact_key config_keys[] = {
    { "Image", FACT_IMAGE },
    { "Env", FACT_VARIABLE },
    { "Entrypoint", FACT_WORD },
    { "Cmd", FACT_WORD },
    { 0 },
};

static const struct fact_key keys[] = {
    { "AppArmorProfile", FACT_APPARMOR },
    { "HostConfig/Privileged", FACT_PRIVILEGED },
    { "HostConfig/ReadonlyRootfs", FACT_READ_ONLY },
    { "HostConfig/Memory", FACT_MEMORY },
    { "HostConfig/CpuQuota", FACT_CPU_SHARE },
    { "HostConfig/CpusetCpus", FACT_CPU_SHARE },
    { "HostConfig/PidsLimit", FACT_PIDS },
    { "HostConfig/PidMode", FACT_PID_MODE },
    { "HostConfig/IpcMode", FACT_IPC_MODE },
    { "HostConfig/UTSMode", FACT_UTS_MODE },
    { "HostConfig/UsernsMode", FACT_USER_MODE },
    { "HostConfig/CgroupnsMode", FACT_CGROUP_MODE },
    { "HostConfig/CgroupMode", FACT_CGROUP_MODE },
    { "HostConfig/Runtime", FACT_RUNTIME },
    { "HostConfig/NetworkMode", FACT_NETWORK },
    { "HostConfig/DeviceCgroupRules", FACT_DEVICE_RULE },
    { "HostConfig/SecurityOpt", FACT_SECURITY_OPTION },
    { "HostConfig/Binds", FACT_VOLUME },
    { 0 },
};

static const struct fact_key docker_capabilities[] = {
    { "HostConfig/CapAdd", FACT_CAP_ADD },
    { "HostConfig/CapDrop", FACT_CAP_DROP },
    { 0 },
};

/* Podman lists what is left, and what it dropped of a default that is not Docker's. */
static void read_capabilities(struct container *container, struct config_item top)
{
    static const struct fact_key left[] = { { "BoundingCaps", FACT_CAP_ADD }, { 0 } };
    bool is_podman = config_has(top, "BoundingCaps");
    if (is_podman)
        container_add(container, FACT_CAP_DROP, (struct fact){ "ALL", "BoundingCaps", top.line });
    config_read_keys(top, is_podman ? left : docker_capabilities, container);
}

static void read_mounts(struct container *container, struct config_item top)
{
    CONFIG_EACH (item, config_at(top, "HostConfig/Mounts"), NODE_LIST) {
        struct host_mount mount = { config_fact(config_at(item, "Source")),
                                    config_text(config_at(item, "Target")),
                                    fact_is_true(config_fact(config_at(item, "ReadOnly"))) };
        if (fact_is(config_fact(config_at(item, "Type")), "bind npipe"))
            container_mount(container, mount);
        mount.source = config_fact(config_at(item, "VolumeOptions/DriverConfig/Options/device"));
        volume_add_device(container, mount);
    }
    CONFIG_EACH (item, config_at(top, "Mounts"), NODE_LIST)
        if (!fact_is(config_fact(config_at(item, "Type")), "volume tmpfs image cluster"))
            container_mount(container, (struct host_mount){
                                           config_fact(config_at(item, "Source")),
                                           config_text(config_at(item, "Destination")),
                                           fact_is_false(config_fact(config_at(item, "RW"))) });
    /* Those mounts are among the others, where they are listed. */
    if (!config_has(top, "Mounts"))
        CONFIG_EACH (item, config_at(top, "HostConfig/VolumesFrom"), NODE_LIST)
            container_add(container, FACT_VOLUMES_FROM, config_fact(item));
}

static void read_networks(struct container *container, struct config_item top)
{
    struct fact mode = container_last(container, FACT_NETWORK);
    CONFIG_EACH (network, config_at(top, "NetworkSettings/Networks"), NODE_MAP)
        if (!fact_is(mode, network.key) &&
            !(fact_is(mode, "default") && is_one_of(network.key, "bridge")))
            container_add(container, FACT_NETWORK,
                          (struct fact){ network.key, "Networks", network.line });
    struct fact all_ports = config_fact(config_at(top, "HostConfig/PublishAllPorts"));
    if (fact_is_true(all_ports))
        container_add(container, FACT_PORT, fact_saying(all_ports, "all that the image exposes"));
    CONFIG_EACH (port, config_at(top, "HostConfig/PortBindings"), NODE_MAP) {
        CONFIG_EACH (binding, port, NODE_LIST) {
            const char *address = config_text(config_at(binding, "HostIp"));
            const char *text =
                source_text(top.source, "%s%s%s", address, *address ? ":" : "", port.key);
            container_add(container, FACT_PORT, (struct fact){ text, "PortBindings", port.line });
        }
    }
}

/* The engine holds the profile itself, in the place of its file's name. */
static void read_seccomp(struct container *container)
{
    struct fact seccomp = container_last(container, FACT_SECCOMP);
    json_auto_t *profile = seccomp.text ? json_loads(seccomp.text, 0, NULL) : NULL;
    if (json_field(profile, "defaultAction"))
        read_seccomp_profile(container, json_field(profile, "defaultAction"), seccomp.line);
}

/* A request to create a container has these keys at its top. Under Config, they are as the image
 * has left them, so no user is root. */
static void read_config(struct container *container, struct config_item top)
{
    bool created = config_has(top, "Config");
    struct config_item config = created ? config_at(top, "Config") : top;
    struct fact user = config_fact(config_at(config, "User"));
    struct fact disabled = config_fact(config_at(config, "NetworkDisabled"));
    config_read_keys(config, config_keys, container);
    container_add(container, FACT_USER,
                  created && user.text && !*user.text ? fact_saying(user, "root") : user);
    if (fact_is_true(disabled) && !fact_is(container_last(container, FACT_NETWORK), "host")) {
        container->facts[FACT_NETWORK].count = 0;
        container_add(container, FACT_NETWORK, fact_saying(disabled, "none"));
    }
}

bool is_inspect(struct config_item top)
{
    return config_has(top, "HostConfig");
}

void read_inspect(struct config_item top)
{
    const char *name = config_text(config_at(top, "Name"));
    struct config_item host = config_at(top, "HostConfig"), masked = config_at(host, "MaskedPaths");
    struct container *container =
        container_new(top.source, top.dialect, name + (*name == '/'), top.line);
    config_read_keys(top, keys, container);
    report_unknown_keys(container, top, inspect_keys);
    read_config(container, top);
    struct fact nano = config_fact(config_at(host, "NanoCpus"));
    if (nano.text)
        container_add(
            container, FACT_CPUS,
            fact_saying(nano, source_text(top.source, "%g", strtod(nano.text, NULL) / 1e9)));
    if (config_is(masked, NODE_LIST) && !config_count(masked, NODE_LIST))
        container_add(container, FACT_UNMASK, (struct fact){ "ALL", masked.key, masked.line });
    CONFIG_EACH (device, config_at(host, "Devices"), NODE_LIST)
        container_add(container, FACT_DEVICE, config_fact(config_at(device, "PathOnHost")));
    CONFIG_EACH (request, config_at(host, "DeviceRequests"), NODE_LIST)
        container_add(container, FACT_GPU, (struct fact){ "", request.key, request.line });
    read_capabilities(container, top);
    read_mounts(container, top);
    read_networks(container, top);
    read_seccomp(container);
}
