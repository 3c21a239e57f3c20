#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "judges/audit/known_keys.h"
#include "judges/audit/readers.h"

#define STANDARD_FEATURES "ghcr.io/devcontainers/features/"

static const struct fact_key keys[] = {
    { "image", FACT_IMAGE },        { "remoteUser", FACT_LOGIN_USER },
    { "containerUser", FACT_USER }, { "capAdd", FACT_CAP_ADD },

    { "appPort", FACT_PORT },       { 0 },
};

/* What a feature's own metadata adds to the container. */
static const struct {
    const char *names;
    enum fact_kind kind;
    const char *text;
} feature_facts[] = {
    { "docker-in-docker", FACT_PRIVILEGED, "true" },
    { "docker-outside-of-docker docker-from-docker", FACT_API_SOCKET, "true" },
    { "go golang rust", FACT_CAP_ADD, "SYS_PTRACE" },
    { "go golang rust", FACT_SECCOMP, "unconfined" },
};

static const char installing_features[] =
    "anaconda aws-cli azure-cli common-utils conda desktop-lite dotnet git git-lfs github-cli hugo "
    "java kubectl-helm-minikube nix node nvidia-cuda oryx php powershell python ruby sshd "
    "terraform";

static void read_feature(struct container *container, const char *id, unsigned line)
{
    AUTO_FREE char *name = xstrndup(path_name(id), strcspn(path_name(id), ":@"));
    const char *key =
        source_text(container->source, "the feature %s", source_quote(container->source, name));
    bool adds = false;
    for (size_t i = 0; i < ARRAY_LEN(feature_facts); i++) {
        if (!is_one_of(name, feature_facts[i].names))
            continue;
        adds = true;
        container_add(container, feature_facts[i].kind,
                      (struct fact){ feature_facts[i].text, key, line });
    }
    bool standard = starts_with(id, STANDARD_FEATURES) || !strchr(id, '/');
    if (!standard || (!adds && !is_one_of(name, installing_features)))
        finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, line,
                    "Audit the running container: docker inspect ID | cordon audit -",
                    "%s can add privileges and mounts of its own", key);
    if (*id != '.' && !strstr(id, "@sha256:"))
        finding_add(container, RULE_UNPINNED_IMAGE, SEVERITY_LOW, line,
                    "Name the feature as ID@sha256:DIGEST, or keep a lock file.",
                    "%s is not pinned by digest", key);
}

static void read_mount(struct container *container, struct config_item item)
{
    if (!config_is(item, NODE_MAP)) {
        container_add(container, FACT_MOUNT, config_fact(item));
        return;
    }
    struct fact source = config_fact(config_at(item, "source"));
    if (!fact_is(config_fact(config_at(item, "type")), "volume tmpfs"))
        container_mount(container,
                        (struct host_mount){ source, config_text(config_at(item, "target")) });
}

static void read_run_arguments(struct container *container, struct config_item list)
{
    VECTOR(struct fact) words = { 0 };
    CONFIG_EACH (item, list, NODE_LIST) {
        struct fact word = config_fact(item);
        if (word.text)
            *VECTOR_ADD(&words) = word;
    }
    for (size_t at = 0; at < words.count; at++) {
        at += read_run_flags(container, words.items + at, words.count - at);
        if (at < words.count)
            finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, words.items[at].line,
                        "Write each flag and each value as an item of its own.",
                        "an item of runArgs is neither a flag nor a flag's value");
    }
    free(words.items);
}

/* What the editor's tools do on the host. With no workspaceMount, they mount the project. */
static void read_host_side(struct container *container, struct config_item top)
{
    struct config_item workspace = config_at(top, "workspaceMount"),
                       gpu = config_at(top, "hostRequirements/gpu");
    struct config_item command = config_at(top, "initializeCommand");
    if (workspace.node)
        container_add(container, FACT_MOUNT, config_fact(workspace));
    else if (!container->partial)
        container_mount(container, (struct host_mount){ { ".", "workspaceMount", top.line } });
    if (gpu.node && (config_is(gpu, NODE_MAP) || !fact_is_false(config_fact(gpu))))
        container_add(container, FACT_GPU, (struct fact){ "", "hostRequirements.gpu", gpu.line });
    if (command.node && command.node->text_size)
        finding_add(container, RULE_UNCONFINED, SEVERITY_HIGH, command.line,
                    "Move it to onCreateCommand, which runs inside.",
                    "initializeCommand runs on the host, outside the container");
}

bool is_devcontainer(struct config_item top)
{
    static const char *const telling[] = { "image",    "build",  "dockerFile", "dockerComposeFile",
                                           "features", "runArgs" };
    if (ends_with(top.source->name, "devcontainer.json"))
        return true;
    bool is_json = top.node->members.count && top.node->members.items[0].key->quoted;
    for (size_t i = 0; i < ARRAY_LEN(telling); i++)
        if (is_json && config_has(top, telling[i]))
            return !config_has(top, "services");
    return false;
}

void read_devcontainer(struct config_item top)
{
    const char *name = config_text(config_at(top, "name"));
    struct container *container =
        container_new(top.source, top.dialect, *name ? name : "dev container", top.line);
    struct config_item compose = config_at(top, "dockerComposeFile");
    struct config_item build =
        config_at(top, config_has(top, "dockerFile") ? "dockerFile" : "build");
    container->partial = compose.node != NULL;
    if (compose.node)
        finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, compose.line,
                    "Audit the Compose files, or the running container.",
                    "the container is described in Compose files");
    if (build.node)
        container_add(container, FACT_BUILD, (struct fact){ "", build.key, build.line });
    if (config_is(build, NODE_MAP))
        config_read_variables(config_at(build, "args"), FACT_BUILD_ARGUMENT, container);
    config_read_keys(top, keys, container);
    report_unknown_keys(container, top, devcontainer_keys);
    config_read_variables(config_at(top, "containerEnv"), FACT_VARIABLE, container);
    config_read_variables(config_at(top, "remoteEnv"), FACT_VARIABLE, container);
    CONFIG_EACH (item, config_at(top, "mounts"), NODE_LIST)
        read_mount(container, item);
    read_host_side(container, top);
    read_run_arguments(container, config_at(top, "runArgs"));
    CONFIG_EACH (option, config_at(top, "securityOpt"), NODE_LIST)
        container_add(container, FACT_SECURITY_OPTION, config_fact(option));
    /* Whichever part asks for privileges gets them, so `false` takes nothing back. */
    struct fact privileged = config_fact(config_at(top, "privileged"));
    struct fact flagged = container_last(container, FACT_PRIVILEGED);
    if (fact_is_true(privileged) || (!fact_is_true(flagged) && !flagged.variable))
        container_add(container, FACT_PRIVILEGED, privileged);
    CONFIG_EACH (feature, config_at(top, "features"), NODE_MAP)
        read_feature(container, feature.key, feature.line);
}
