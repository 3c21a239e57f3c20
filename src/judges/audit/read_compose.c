#include "judges/audit/host_path.h"
#include "judges/audit/judges.h"
#include "judges/audit/known_keys.h"
#include "judges/audit/readers.h"
#include "judges/audit/volume.h"

#define MOST_EXTENDS 32
#define AUDIT_MERGED "Audit the merged file: docker compose config | cordon audit -"

static const struct fact_key service_keys[] = {
    { "image", FACT_IMAGE },
    { "user", FACT_USER },
    { "privileged", FACT_PRIVILEGED },
    { "use_api_socket", FACT_API_SOCKET },
    { "read_only", FACT_READ_ONLY },
    { "mem_limit", FACT_MEMORY },
    { "cpus", FACT_CPUS },
    { "cpu_quota", FACT_CPU_SHARE },
    { "cpuset", FACT_CPU_SHARE },
    { "pids_limit", FACT_PIDS },
    { "deploy/resources/limits/memory", FACT_MEMORY },
    { "deploy/resources/limits/cpus", FACT_CPUS },
    { "deploy/resources/limits/pids", FACT_PIDS },
    { "pid", FACT_PID_MODE },
    { "ipc", FACT_IPC_MODE },
    { "uts", FACT_UTS_MODE },
    { "userns_mode", FACT_USER_MODE },
    { "cgroup", FACT_CGROUP_MODE },
    { "runtime", FACT_RUNTIME },
    { "cap_add", FACT_CAP_ADD },
    { "cap_drop", FACT_CAP_DROP },
    { "device_cgroup_rules", FACT_DEVICE_RULE },
    { "security_opt", FACT_SECURITY_OPTION },
    { "volumes_from", FACT_VOLUMES_FROM },
    { "entrypoint", FACT_WORD },
    { "command", FACT_WORD },
    { "healthcheck/test", FACT_WORD },
    { 0 },
};

/* An item of these lists is a word, or a map that has the word under `inner`. */
static const struct {
    const char *path, *inner;
    enum fact_kind kind;
} long_keys[] = {
    { "devices", "source", FACT_DEVICE },
    { "env_file", "path", FACT_VARIABLES_FROM },
    { "secrets", "source", FACT_SECRET },
    { "gpus", "driver", FACT_GPU },
    { "deploy/resources/reservations/devices", "driver", FACT_GPU },
};

struct service {
    struct config_item top, services;
    struct container *container;
    struct fact network_mode;
    bool has_networks;
};

static struct fact word_of(struct config_item item, const char *inner)
{
    if (!config_is(item, NODE_MAP))
        return config_fact(item);
    struct fact fact = config_fact(config_at(item, inner));
    fact.key = item.key;
    return fact.text ? fact : fact_saying(fact, "");
}

static void read_volume(const struct service *service, struct config_item item)
{
    struct host_mount mount = { 0 };
    bool binds = false;
    if (config_is(item, NODE_MAP)) {
        struct fact type = config_fact(config_at(item, "type"));
        struct fact read_only = config_fact(config_at(item, "read_only"));
        mount = (struct host_mount){ config_fact(config_at(item, "source")),
                                     config_text(config_at(item, "target")),
                                     fact_is_true(read_only) && !read_only.variable };
        binds = fact_is(type, "bind npipe") || type.variable;
    } else if (config_fact(item).text) {
        mount = volume_split(service->container, config_fact(item));
    }
    if (!mount.source.text)
        return;
    if (binds || volume_is_path(mount.source.text) || mount.source.variable) {
        container_mount(service->container, mount);
        return;
    }
    struct config_item volume = config_named(config_at(service->top, "volumes"), mount.source.text);
    mount.source = config_fact(config_at(volume, "driver_opts/device"));
    if (!fact_is(config_fact(config_at(volume, "driver_opts/type")), "nfs nfs4 cifs smb3"))
        volume_add_device(service->container, mount);
}

static struct fact file_of(const struct service *service, const char *section,
                           struct config_item item)
{
    const char *name = word_of(item, "source").text;
    return config_fact(
        config_at(config_named(config_at(service->top, section), name ? name : ""), "file"));
}

/* A config that comes from a file is a read-only mount of it. */
static void read_config(const struct service *service, struct config_item item)
{
    container_mount(service->container,
                    (struct host_mount){ file_of(service, "configs", item), .read_only = true });
}

/* A secret's file is mounted too, but is judged as a mount only if it is a control socket. */
static void read_secret(const struct service *service, struct config_item item)
{
    struct fact file = file_of(service, "secrets", item);
    if (file.text && host_path_socket(file.text))
        container_mount(service->container, (struct host_mount){ file, .read_only = true });
}

static void read_port(struct container *container, struct config_item item)
{
    if (!config_is(item, NODE_MAP)) {
        container_add(container, FACT_PORT, config_fact(item));
        return;
    }
    const char *address = config_text(config_at(item, "host_ip"));
    const char *text = source_text(item.source, "%s%s%s", address, *address ? ":" : "",
                                   config_text(config_at(item, "target")));
    container_add(container, FACT_PORT, (struct fact){ text, item.key, item.line });
}

static void join_network(struct service *service, struct fact name)
{
    if (!name.text)
        return;
    struct config_item network = config_named(config_at(service->top, "networks"), name.text);
    struct config_item external = config_at(network, "external");
    struct fact internal = config_fact(config_at(network, "internal"));
    bool elsewhere = config_is(external, NODE_MAP) || fact_is_true(config_fact(external)) ||
                     (!network.node && config_has(service->top, "include"));
    if (elsewhere) {
        struct fact real =
            config_fact(config_at(config_is(external, NODE_MAP) ? external : network, "name"));
        name.text = real.text ? real.text : name.text;
        name.text = is_one_of(name.text, "default") ? "external" : name.text;
    } else if (!name.open) {
        name.text = fact_is_true(internal) || internal.open ? "none" : "bridge";
        name.variable = internal.variable;
    }
    container_add(service->container, FACT_NETWORK, name);
    service->has_networks = true;
}

static void read_networks(struct service *service, struct config_item settings)
{
    struct config_item networks = config_at(settings, "networks");
    bool named = config_is(networks, NODE_MAP);
    CONFIG_EACH (item, networks, named ? NODE_MAP : NODE_LIST)
        join_network(service,
                     named ? (struct fact){ item.key, "networks", item.line } : config_fact(item));
    struct config_item mode =
        config_at(settings, config_has(settings, "net") ? "net" : "network_mode");
    if (mode.node)
        service->network_mode = config_fact(mode);
}

/* A hook is a command with a user and privileges of its own. */
static void read_hook(struct container *container, struct config_item hook)
{
    struct fact privileged = config_fact(config_at(hook, "privileged"));
    struct fact user = config_fact(config_at(hook, "user"));
    if (privileged.text && !fact_is_false(privileged))
        finding_add(container, RULE_PRIVILEGED,
                    fact_is_true(privileged) ? SEVERITY_CRITICAL : SEVERITY_UNKNOWN,
                    privileged.line, "Remove privileged from the hook.",
                    "its %s hook is privileged", hook.key);
    else
        judge_doubt(container, RULE_PRIVILEGED, privileged);
    if (user_is_root(user))
        finding_add(container, RULE_ROOT_USER, SEVERITY_HIGH, user.line,
                    "Remove user from the hook.", "its %s hook runs as root", hook.key);
    else
        judge_doubt(container, RULE_ROOT_USER, user);
    config_read_variables(config_at(hook, "environment"), FACT_VARIABLE, container);
    config_read_keys(hook, (const struct fact_key[]){ { "command", FACT_WORD }, { 0 } }, container);
}

/* The specification gives this hook's container the service's networks, mounts and variables. It
 * does not say that the service's limits and restrictions hold there. */
static void read_pre_start(struct container *container, struct config_item hook)
{
    struct fact image = config_fact(config_at(hook, "image"));
    read_hook(container, hook);
    if (image.text && !image_is_pinned(image))
        finding_add(container, RULE_UNPINNED_IMAGE, image.open ? SEVERITY_UNKNOWN : SEVERITY_MEDIUM,
                    image.line, "Name the image as NAME@sha256:DIGEST.",
                    "the image of a pre_start hook is not pinned by digest");
    finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, hook.line,
                "Make the step a service, and wait for it with depends_on.",
                "a pre_start hook runs in a container of its own, which may lack the service's "
                "restrictions");
}

/* Settings of `build` that give something to the RUN steps of its Dockerfile. */
static const struct {
    const char *key, *values; /* NULL for any value */
    enum audit_rule rule;
    enum severity severity;
    const char *given;
} build_grants[] = {
    { "privileged", "true yes on y", RULE_PRIVILEGED, SEVERITY_CRITICAL, "privileges" },
    { "entitlements", "security.insecure", RULE_PRIVILEGED, SEVERITY_CRITICAL, "privileges" },
    { "network", "host", RULE_HOST_NAMESPACE, SEVERITY_HIGH, "the host's network namespace" },
    { "ssh", NULL, RULE_CREDENTIAL, SEVERITY_HIGH, "the caller's SSH agent or keys" },
    { "secrets", NULL, RULE_CREDENTIAL, SEVERITY_MEDIUM, "a secret" },
};

static bool holds_one_of(struct config_item setting, const char *values)
{
    if (!values)
        return setting.node && (config_is(setting, NODE_SCALAR) || setting.node->members.count);
    CONFIG_EACH (item, setting, NODE_LIST)
        if (fact_is(config_fact(item), values))
            return true;
    return false;
}

static void read_build(struct container *container, struct config_item build)
{
    if (build.node)
        container_add(container, FACT_BUILD, (struct fact){ "", build.key, build.line });
    if (!config_is(build, NODE_MAP))
        return;
    config_read_variables(config_at(build, "args"), FACT_BUILD_ARGUMENT, container);
    for (size_t i = 0; i < ARRAY_LEN(build_grants); i++) {
        struct config_item setting = config_at(build, build_grants[i].key);
        if (holds_one_of(setting, build_grants[i].values))
            finding_add(container, build_grants[i].rule, build_grants[i].severity, setting.line,
                        source_text(build.source, "Remove %s from build.", setting.key),
                        "its image is built with %s", build_grants[i].given);
    }
}

static void read_lists(struct service *service, struct config_item settings)
{
    struct container *container = service->container;
    for (size_t i = 0; i < ARRAY_LEN(long_keys); i++)
        CONFIG_EACH (item, config_at(settings, long_keys[i].path), NODE_LIST)
            container_add(container, long_keys[i].kind, word_of(item, long_keys[i].inner));
    CONFIG_EACH (item, config_at(settings, "volumes"), NODE_LIST)
        read_volume(service, item);
    CONFIG_EACH (item, config_at(settings, "configs"), NODE_LIST)
        read_config(service, item);
    CONFIG_EACH (item, config_at(settings, "secrets"), NODE_LIST)
        read_secret(service, item);
    CONFIG_EACH (item, config_at(settings, "ports"), NODE_LIST)
        read_port(container, item);
    CONFIG_EACH (rule, config_at(settings, "develop/watch"), NODE_LIST)
        read_hook(container, config_at(rule, "exec"));
    CONFIG_EACH (hook, config_at(settings, "pre_start"), NODE_LIST)
        read_pre_start(container, hook);
    CONFIG_EACH (hook, config_at(settings, "post_start"), NODE_LIST)
        read_hook(container, hook);
    CONFIG_EACH (hook, config_at(settings, "pre_stop"), NODE_LIST)
        read_hook(container, hook);
}

static void leave_unread(struct container *container, unsigned line, const char *what)
{
    container->partial = true;
    finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, line, AUDIT_MERGED, "%s", what);
}

static void read_settings(struct service *service, struct config_item settings, size_t depth);

static void read_base(struct service *service, struct config_item settings, size_t depth)
{
    struct config_item extends = config_at(settings, "extends");
    if (!extends.node)
        return;
    if (config_has(extends, "file")) {
        leave_unread(service->container, extends.line, "it extends a service of another file");
        return;
    }
    const char *name = word_of(extends, "service").text;
    struct config_item base = config_named(service->services, name ? name : "");
    if (!base.node || depth == MOST_EXTENDS)
        source_refuse(extends.source, extends.line, "extends %s",
                      base.node ? "leads in a circle" : "names no service of this file");
    else
        read_settings(service, base, depth + 1);
    VECTOR_EACH (member, &settings.node->members)
        if (member->value->tag)
            leave_unread(service->container, member->key->at.line,
                         "a tag changes what it inherits, and tags are not applied");
}

static void read_settings(struct service *service, struct config_item settings, size_t depth)
{
    read_base(service, settings, depth);
    report_unknown_keys(service->container, settings, compose_service_keys);
    config_read_keys(settings, service_keys, service->container);
    config_read_variables(config_at(settings, "environment"), FACT_VARIABLE, service->container);
    read_build(service->container, config_at(settings, "build"));
    read_lists(service, settings);
    read_networks(service, settings);
    if (config_has(settings, "provider"))
        finding_add(service->container, RULE_UNCONFINED, SEVERITY_HIGH,
                    config_at(settings, "provider").line, "Run the service as a container.",
                    "its provider is a program that runs on the host");
}

static void read_service(struct config_item top, struct config_item services,
                         struct config_item settings)
{
    struct container *container =
        container_new(top.source, top.dialect, settings.key, settings.line);
    struct service service = { top, services, container };
    read_settings(&service, settings, 0);
    if (!container->partial && !container->facts[FACT_IMAGE].count &&
        !container->facts[FACT_BUILD].count)
        leave_unread(container, settings.line, "it has no image, so it is part of a service");
    container_add(container, FACT_NETWORK, service.network_mode);
    if (!service.network_mode.text && !service.has_networks && !container->partial)
        join_network(&service, (struct fact){ "default", "networks", settings.line });
}

/* In the first version of the format, the services are at the top. */
bool is_compose(struct config_item top)
{
    if (config_has(top, "services") || config_has(top, "include"))
        return true;
    size_t services = 0;
    CONFIG_EACH (member, top, NODE_MAP)
        services += config_has(member, "image") || config_has(member, "build");
    return services && services == config_count(top, NODE_MAP);
}

void read_compose(struct config_item top)
{
    struct config_item include = config_at(top, "include");
    struct config_item services = config_has(top, "services") || config_has(top, "include")
                                      ? config_at(top, "services")
                                      : top;
    struct container *holder = container_holder(top.source, top.dialect, "", top.line);
    if (config_count(include, NODE_LIST))
        leave_unread(holder, include.line, "it includes other files");
    if (services.node != top.node)
        report_unknown_keys(holder, top, compose_file_keys);
    CONFIG_EACH (settings, services, NODE_MAP)
        read_service(top, services, settings);
}
