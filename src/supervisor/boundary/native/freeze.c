/* Holding a running job still, so that its files can be read as they are at one moment. */
#include <signal.h>

#include "supervisor/boundary/native/native.h"
#include "supervisor/limits/signal_freeze.h"

static void signal_all(const struct boundary *boundary, int signal)
{
    struct order order = { ORDER_SIGNAL_ALL, signal };
    message_send(boundary->event_fd, &order, sizeof(order), NULL);
}

static void stop_all(void *boundary)
{
    signal_all(boundary, SIGSTOP);
}

const char *native_freeze(struct boundary *boundary, const char *path, struct error *err)
{
    (void)path;
    struct native *native = native_of(boundary);
    if (cgroups_can_freeze(native->cgroups))
        return cgroups_freeze(native->cgroups, true, err) < 0 ? NULL : "cgroup-v2";
    return freeze_by_signal(native->proc_fd, stop_all, boundary, err) < 0 ? NULL : "signal";
}

void native_thaw(struct boundary *boundary)
{
    const struct cgroups *cgroups = native_of(boundary)->cgroups;
    struct error unheard;
    if (cgroups_can_freeze(cgroups))
        cgroups_freeze(cgroups, false, &unheard);
    else
        signal_all(boundary, SIGCONT);
}
