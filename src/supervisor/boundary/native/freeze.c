/* Holding a running job still, so that its files can be read as they are at one moment. */
#include <sys/syscall.h>

#include "base/fd.h"
#include "supervisor/boundary/native/native.h"
#include "supervisor/limits/signal_freeze.h"

/* A process's folder in /proc serves as its pidfd. */
static void send_signal(void *context, pid_t pid, int signal)
{
    struct boundary *boundary = context;
    struct order order = { ORDER_SIGNAL_ALL, signal };
    if (pid < 0) {
        message_send(boundary->event_fd, &order, sizeof(order), NULL);
        return;
    }
    AUTO_FREE char *name = xformat("%d", pid);
    AUTO_CLOSE int process =
        openat(native_of(boundary)->proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    syscall(SYS_pidfd_send_signal, process, signal, NULL, 0);
}

const char *native_freeze(struct boundary *boundary, const char *path, struct error *err)
{
    (void)path;
    struct native *native = native_of(boundary);
    if (cgroups_can_freeze(native->cgroups))
        return cgroups_freeze(native->cgroups, true, err) < 0 ? NULL : "cgroup-v2";
    native->freeze = (struct signal_freeze){ native->proc_fd, send_signal, boundary };
    return freeze_by_signal(&native->freeze, err) < 0 ? NULL : "signal";
}

void native_thaw(struct boundary *boundary)
{
    const struct cgroups *cgroups = native_of(boundary)->cgroups;
    struct error unheard;
    if (cgroups_can_freeze(cgroups))
        cgroups_freeze(cgroups, false, &unheard);
    else
        thaw_by_signal(&native_of(boundary)->freeze);
}
