/* What `docker inspect` and `podman inspect` say of a container. */
#include <jansson.h>
#include <string.h>

#include "audit/known_keys.h"
#include "audit/readers.h"
#include "audit/volume.h"
#include "formats/json_text.h"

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
static void read_capabilities(struct container *container, struct spot top)
{
    static const struct fact_key left[] = { { "BoundingCaps", FACT_CAP_ADD }, { 0 } };
    bool is_podman = spot_has(top, "BoundingCaps");
    if (is_podman)
        container_add(container, FACT_CAP_DROP, (struct fact){ "ALL", "BoundingCaps", top.line });
    spot_read_keys(top, is_podman ? left : docker_capabilities, container);
}

static void read_mounts(struct container *container, struct spot top)
{
    SPOT_EACH (item, spot_at(top, "HostConfig/Mounts"), NODE_LIST) {
        struct host_mount mount = { spot_fact(spot_at(item, "Source")),
                                    spot_text(spot_at(item, "Target")),
                                    fact_is_true(spot_fact(spot_at(item, "ReadOnly"))) };
        if (fact_is(spot_fact(spot_at(item, "Type")), "bind npipe"))
            container_mount(container, mount);
        mount.source = spot_fact(spot_at(item, "VolumeOptions/DriverConfig/Options/device"));
        volume_add_device(container, mount);
    }
    SPOT_EACH (item, spot_at(top, "Mounts"), NODE_LIST)
        if (!fact_is(spot_fact(spot_at(item, "Type")), "volume tmpfs image cluster"))
            container_mount(container,
                            (struct host_mount){ spot_fact(spot_at(item, "Source")),
                                                 spot_text(spot_at(item, "Destination")),
                                                 fact_is_false(spot_fact(spot_at(item, "RW"))) });
    /* Those mounts are among the others, where they are listed. */
    if (!spot_has(top, "Mounts"))
        SPOT_EACH (item, spot_at(top, "HostConfig/VolumesFrom"), NODE_LIST)
            container_add(container, FACT_VOLUMES_FROM, spot_fact(item));
}

static void read_networks(struct container *container, struct spot top)
{
    struct fact mode = container_last(container, FACT_NETWORK);
    SPOT_EACH (network, spot_at(top, "NetworkSettings/Networks"), NODE_MAP)
        if (!fact_is(mode, network.key) &&
            !(fact_is(mode, "default") && is_one_of(network.key, "bridge")))
            container_add(container, FACT_NETWORK,
                          (struct fact){ network.key, "Networks", network.line });
    struct fact all_ports = spot_fact(spot_at(top, "HostConfig/PublishAllPorts"));
    if (fact_is_true(all_ports))
        container_add(container, FACT_PORT, fact_saying(all_ports, "all that the image exposes"));
    SPOT_EACH (port, spot_at(top, "HostConfig/PortBindings"), NODE_MAP) {
        SPOT_EACH (binding, port, NODE_LIST) {
            const char *address = spot_text(spot_at(binding, "HostIp"));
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
static void read_config(struct container *container, struct spot top)
{
    bool created = spot_has(top, "Config");
    struct spot config = created ? spot_at(top, "Config") : top;
    struct fact user = spot_fact(spot_at(config, "User"));
    struct fact disabled = spot_fact(spot_at(config, "NetworkDisabled"));
    spot_read_keys(config, config_keys, container);
    container_add(container, FACT_USER,
                  created && user.text && !*user.text ? fact_saying(user, "root") : user);
    if (fact_is_true(disabled) && !fact_is(container_last(container, FACT_NETWORK), "host")) {
        container->facts[FACT_NETWORK].count = 0;
        container_add(container, FACT_NETWORK, fact_saying(disabled, "none"));
    }
}

bool is_inspect(struct spot top)
{
    return spot_has(top, "HostConfig");
}

void read_inspect(struct spot top)
{
    const char *name = spot_text(spot_at(top, "Name"));
    struct spot host = spot_at(top, "HostConfig"), masked = spot_at(host, "MaskedPaths");
    struct container *container =
        container_new(top.source, top.dialect, name + (*name == '/'), top.line);
    spot_read_keys(top, keys, container);
    report_unknown_keys(container, top, inspect_keys);
    read_config(container, top);
    struct fact nano = spot_fact(spot_at(host, "NanoCpus"));
    if (nano.text)
        container_add(
            container, FACT_CPUS,
            fact_saying(nano, source_text(top.source, "%g", strtod(nano.text, NULL) / 1e9)));
    if (spot_is(masked, NODE_LIST) && !spot_count(masked, NODE_LIST))
        container_add(container, FACT_UNMASK, (struct fact){ "ALL", masked.key, masked.line });
    SPOT_EACH (device, spot_at(host, "Devices"), NODE_LIST)
        container_add(container, FACT_DEVICE, spot_fact(spot_at(device, "PathOnHost")));
    SPOT_EACH (request, spot_at(host, "DeviceRequests"), NODE_LIST)
        container_add(container, FACT_GPU, (struct fact){ "", request.key, request.line });
    read_capabilities(container, top);
    read_mounts(container, top);
    read_networks(container, top);
    read_seccomp(container);
}
