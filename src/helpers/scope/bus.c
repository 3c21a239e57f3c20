#include "helpers/scope/bus.h"

#include <string.h>
#include <sys/socket.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "supervisor/limits/scope.h"

#define SERVICE "org.freedesktop.systemd1"
#define OBJECT "/org/freedesktop/systemd1"
#define MANAGER SERVICE ".Manager"
/* Shorter than the supervisor's own timeout, so that the reason for a failure reaches it. */
#define TIMEOUT_US ((uint64_t)(SCOPE_TIMEOUT_MS - 2000) * 1000)

#define AUTO_BUS __attribute__((cleanup(sd_bus_close_unrefp)))
#define AUTO_BUS_ERROR __attribute__((cleanup(sd_bus_error_free)))

struct start {
    const char *unit;
    char *result;
};

static int failure(struct error *err, const char *action, int code, const sd_bus_error *error)
{
    return error_set(err, "cannot %s: %s", action,
                     error && error->message ? error->message : strerror(-code));
}

/* The manager's own socket is there even where no D-Bus daemon runs. */
static int connect_to_manager(sd_bus **bus, struct error *err)
{
    AUTO_FREE char *path = scope_manager_socket();
    AUTO_FREE char *address = xformat("unix:path=%s", path);
    int code = sd_bus_new(bus);
    if (code >= 0)
        code = sd_bus_set_address(*bus, address);
    if (code >= 0)
        code = sd_bus_set_method_call_timeout(*bus, TIMEOUT_US);
    if (code >= 0)
        code = sd_bus_start(*bus);
    if (code < 0)
        return failure(err, "reach systemd", code, NULL);
    /* From another PID namespace, our numbers would name other processes. */
    struct ucred peer = { 0 };
    socklen_t size = sizeof(peer);
    if (getsockopt(sd_bus_get_fd(*bus), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || !peer.pid)
        return error_set(err, "systemd is in another PID namespace");
    return 0;
}

static int note_result(sd_bus_message *message, void *context, sd_bus_error *error)
{
    (void)error;
    struct start *start = context;
    const char *unit, *result;
    if (!start->result && sd_bus_message_read(message, "uoss", NULL, NULL, &unit, &result) > 0 &&
        strcmp(unit, start->unit) == 0)
        start->result = xstrdup(result);
    return 0;
}

static int request_scope(sd_bus *bus, const char *unit, sd_bus_error *error)
{
    /* clang-format off */
    return sd_bus_call_method(bus, SERVICE, OBJECT, MANAGER, "StartTransientUnit", error, NULL,
                              "ssa(sv)a(sa(sv))", unit, "fail", 5,
                              "Description", "s", "Jobs of cordon",
                              "PIDs", "au", 1, (uint32_t)getpid(),
                              "Delegate", "b", 1,
                              "TasksMax", "t", UINT64_MAX,
                              "CollectMode", "s", "inactive-or-failed",
                              0);
    /* clang-format on */
}

int bus_start_scope(const char *unit, struct error *err)
{
    AUTO_BUS sd_bus *bus = NULL;
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    struct start start = { .unit = unit };
    if (connect_to_manager(&bus, err) < 0)
        return -1;
    int code =
        sd_bus_match_signal(bus, NULL, NULL, OBJECT, MANAGER, "JobRemoved", note_result, &start);
    if (code >= 0)
        code = request_scope(bus, unit, &error);
    while (code >= 0 && !start.result)
        if ((code = sd_bus_process(bus, NULL)) == 0)
            code = sd_bus_wait(bus, TIMEOUT_US);
    AUTO_FREE char *result = start.result;
    if (!result)
        return failure(err, "get a scope from systemd", code, &error);
    if (strcmp(result, "done") != 0)
        return error_set(err, "systemd could not start a scope (%s)", result);
    return 0;
}

static int request_attach(sd_bus **bus, const char *unit, const char *below, pid_t pid,
                          sd_bus_error *error)
{
    int code = *bus ? 0 : sd_bus_open_system(bus);
    if (code >= 0)
        code = sd_bus_set_method_call_timeout(*bus, TIMEOUT_US);
    if (code >= 0)
        code = sd_bus_call_method(*bus, SERVICE, OBJECT, MANAGER, "AttachProcessesToUnit", error,
                                  NULL, "ssau", unit, below, 1, (uint32_t)pid);
    if (sd_bus_is_open(*bus) <= 0)
        *bus = sd_bus_close_unref(*bus);
    return code;
}

/* The user's manager has no more right to move the process than we do, and would only pass the
 * request on. */
int bus_attach(sd_bus **bus, const char *folder, pid_t pid, struct error *err)
{
    AUTO_FREE char *unit = xformat("user@%u.service", geteuid());
    const char *below = strstr(folder, unit);
    if (!below)
        return error_set(err, "cgroup %s is not inside %s", folder, unit);
    below += strlen(unit);
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    int code = request_attach(bus, unit, below, pid, &error);
    if (code < 0 && !*bus) {
        /* The D-Bus daemon may have restarted since the last job. */
        sd_bus_error_free(&error);
        code = request_attach(bus, unit, below, pid, &error);
    }
    return code < 0 ? failure(err, "have systemd move the job into its cgroup", code, &error) : 0;
}
