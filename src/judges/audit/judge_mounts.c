/* control-socket and host-mount. */
#include <limits.h>
#include <string.h>

#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "judges/audit/host_path.h"
#include "judges/audit/judges.h"
#include "judges/audit/volume.h"

#define NO_SOCKET "Remove the mount, and do what needs the service outside the container."
#define COPY_IN "Mount only what the job needs, read-only, and copy its results out afterwards."

struct judged {
    const struct container *container;
    const struct host_mount *mount;
    const char *plain, *shown;
    bool vague; /* a few steps up from a project, which is rarely the root */
};

static void report(const struct judged *judged, enum audit_rule rule, enum severity severity,
                   const char *fix, const char *rest)
{
    const struct host_mount *mount = judged->mount;
    if (mount->unused)
        finding_add(judged->container, rule, SEVERITY_LOW, mount->source.line, "Remove the volume.",
                    "no container mounts the host's %s, but it is declared%s", judged->shown, rest);
    else
        finding_add(judged->container, rule, severity, mount->source.line, fix,
                    "it mounts the host's %s %s%s", judged->shown,
                    mount->read_only ? "read-only" : "writable", rest);
}

/* Where the source is a variable, or has another name, the target tells what is meant. */
static bool judge_socket(const struct judged *judged)
{
    const char *service = host_path_socket(judged->plain);
    if (!service && strcmp(judged->plain, "/dev/null") != 0)
        service = host_path_socket(judged->mount->target);
    const char *holder = service || judged->vague ? NULL : host_path_socket_folder(judged->plain);
    if (service || holder)
        report(judged, RULE_CONTROL_SOCKET, SEVERITY_CRITICAL, NO_SOCKET,
               source_text(judged->container->source, ", which %s the control socket of %s%s",
                           service ? "is" : "holds", service ? service : holder,
                           judged->mount->read_only ? "; read-only does not stop requests" : ""));
    return service != NULL;
}

/* The reasons say "this machine's", but an audited file may be for another one. */
static const char *say_reason(const struct source *source, const char *reason)
{
    static const char here[] = "this machine's";
    const char *found = strstr(reason, here);
    return found ? source_text(source, ", which %.*sthe host's%s", (int)(found - reason), reason,
                               found + strlen(here))
                 : source_text(source, ", which %s", reason);
}

/* A project's own files, read-only, are what any job needs. */
static void judge_ordinary_place(const struct judged *judged)
{
    const struct host_mount *mount = judged->mount;
    /* A variable alone may as well name a volume. */
    bool may_be_volume = mount->source.variable && !volume_is_path(mount->source.text);
    may_be_volume |= mount->source.open && !strchr(mount->source.text, '/');
    if (!mount->read_only && !may_be_volume)
        report(judged, RULE_HOST_MOUNT, SEVERITY_HIGH, COPY_IN, "");
    else if (!judge_doubt(judged->container, RULE_HOST_MOUNT, mount->source) &&
             *judged->plain == '/')
        report(judged, RULE_HOST_MOUNT, SEVERITY_LOW, "Check that it holds nothing private.", "");
}

static void judge_place(const struct judged *judged)
{
    const struct source *source = judged->container->source;
    const char *reason = judged->vague ? NULL : place_system_reason(judged->plain);
    const char *credential = host_path_credential(judged->plain);
    bool worst = !judged->mount->read_only || strcmp(judged->plain, "/") == 0;
    if (credential)
        report(judged, RULE_CREDENTIAL, SEVERITY_HIGH, "Remove the mount.",
               source_text(source, ", which holds a credential (%s)", credential));
    if (reason || credential)
        report(judged, RULE_HOST_MOUNT, worst ? SEVERITY_CRITICAL : SEVERITY_HIGH, COPY_IN,
               reason ? say_reason(source, reason) : "");
    else
        judge_ordinary_place(judged);
}

static void judge_mount(const struct container *container, const struct host_mount *mount)
{
    if (strlen(mount->source.text) >= PATH_MAX || strlen(mount->target) >= PATH_MAX) {
        source_refuse(container->source, mount->source.line, "this path is too long");
        return;
    }
    struct judged judged = { container, mount };
    AUTO_FREE char *plain = host_path_plain(mount->source.text, &judged.vague);
    judged.vague = judged.vague && !plain[1];
    judged.plain = plain;
    judged.shown = *plain ? source_quote(container->source, mount->source.text) : "project folder";
    if (judge_socket(&judged))
        return;
    bool is_device =
        path_within(plain, "/dev") && !path_within(plain, "/dev/shm") && !mount->unused;
    if (is_device)
        judge_device(container, fact_saying(mount->source, plain));
    if (!is_device || strcmp(plain, "/dev") == 0)
        judge_place(&judged);
}

static void judge_engine_address(const struct container *container, struct fact variable)
{
    const char *value = strchr(variable.text, '=');
    if ((starts_with(variable.text, "DOCKER_HOST=") ||
         starts_with(variable.text, "CONTAINER_HOST=")) &&
        (starts_with(value, "=tcp:") || starts_with(value, "=ssh:") || starts_with(value, "=http")))
        finding_add(container, RULE_CONTROL_SOCKET, SEVERITY_HIGH, variable.line,
                    "Remove the variable, and close the network's way to the engine.",
                    "%.*s points it at a container engine on the network",
                    (int)(value - variable.text), variable.text);
}

void judge_host_mounts(const struct container *container)
{
    struct fact socket = container_last(container, FACT_API_SOCKET);
    if (fact_is_true(socket))
        finding_add(container, RULE_CONTROL_SOCKET, SEVERITY_CRITICAL, socket.line,
                    remedy_remove(container, socket),
                    "%s gives it the control socket of the container engine", socket.key);
    else
        judge_doubt(container, RULE_CONTROL_SOCKET, socket);
    VECTOR_EACH (mount, &container->mounts)
        judge_mount(container, mount);
    VECTOR_EACH (variable, &container->facts[FACT_VARIABLE])
        judge_engine_address(container, *variable);
    VECTOR_EACH (other, &container->facts[FACT_VOLUMES_FROM])
        finding_add(container, RULE_HOST_MOUNT, SEVERITY_UNKNOWN, other->line,
                    remedy_remove(container, *other), "it gets whatever %s mounts",
                    source_quote(container->source, other->text));
}
