/* Changing the network of a job that runs. Init has given up the capabilities for that, but the
 * caller owns the job's user namespace, so a child of the supervisor can enter it. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/host/namespaces.h"
#include "supervisor/boundary/doors.h"
#include "supervisor/boundary/native/native.h"

int native_network_fd(const struct boundary *boundary)
{
    return native_of(boundary)->network_fd;
}

static void add_door(struct doors *doors, const struct boundary_door *given)
{
    struct door *door = VECTOR_ADD(&doors->all);
    *door = (struct door){ .is_v4 = given->for_names || address_is_v4(&given->address),
                           .is_range = given->for_names,
                           .port = given->port };
    memcpy(door->address, given->address.bytes, sizeof(door->address));
    if (given->for_names)
        memcpy(door->address + 12, &(uint32_t){ htonl(STAND_IN_NETWORK) }, 4);
}

/* It stays outside the job's PID namespace, so the job cannot name it. */
static _Noreturn void open_in_child(const struct boundary *boundary,
                                    const struct boundary_door *door, int report_fd)
{
    const char *choice = getenv("CORDON_REDIRECT");
    struct doors doors = { .opened = boundary->doors.count };
    struct report report = { .kind = REPORT_FAILED };
    struct error err = { 0 };
    VECTOR_EACH (earlier, &boundary->doors)
        add_door(&doors, earlier);
    add_door(&doors, door);
    if (prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) < 0 ||
        namespaces_enter_network(native_network_fd(boundary)) < 0)
        error_errno(&err, "enter the job's network");
    else if (doors_open(&doors, !choice || strcmp(choice, "none") != 0, report_fd, &err) == 0)
        report.kind = REPORT_READY;
    memcpy(report.text, err.text, strlen(err.text));
    message_send(report_fd, &report, sizeof(report), NULL);
    _exit(0);
}

int native_add_door(struct boundary *boundary, const struct boundary_door *door, struct error *err)
{
    int pair[2] = { -1, -1 };
    pid_t child = message_pair(pair) < 0 ? -1 : fork();
    if (child == 0)
        open_in_child(boundary, door, pair[1]);
    AUTO_CLOSE int reports = pair[0];
    close_fd(&pair[1]);
    if (child < 0)
        return error_errno(err, "change the job's network");
    size_t earlier = boundary->gateway.count;
    struct report report;
    struct message_fds none = { .count = 0 };
    int result = native_await_report(native_of(boundary), reports, &report, &none, err);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (result < 0)
        boundary_drop_sockets(boundary, earlier);
    else
        *VECTOR_ADD(&boundary->doors) = *door;
    return result;
}
