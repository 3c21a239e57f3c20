/* How long a guest is waited for. */
#include <poll.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "supervisor/boundary/guest/guest.h"
#include "supervisor/boundary/native/native.h"

#define LEAVE_PATIENCE_MS 5000
/* A workspace gets time to begin, and more for all that has arrived. */
#define WORKSPACE_PATIENCE_MS 30000
#define WORKSPACE_BYTES_EACH_MS 1024
#define WORKSPACE_MS_EACH_FILE 10

static uint64_t scaled(uint64_t quick_ms, uint64_t millicpus)
{
    return millicpus && millicpus < 1000 ? quick_ms * 1000 / millicpus : quick_ms;
}

static uint64_t quick_leave_ms(int workspace_fd)
{
    struct statfs held;
    if (workspace_fd < 0)
        return LEAVE_PATIENCE_MS;
    if (fstatfs(workspace_fd, &held) < 0)
        return WORKSPACE_PATIENCE_MS;
    uint64_t bytes = (held.f_blocks - held.f_bfree) * (uint64_t)held.f_bsize;
    return WORKSPACE_PATIENCE_MS + bytes / WORKSPACE_BYTES_EACH_MS +
           (held.f_files - held.f_ffree) * WORKSPACE_MS_EACH_FILE;
}

uint64_t guest_timeout_ms(const struct guest_boundary *guest, uint64_t quick_ms)
{
    return scaled(quick_ms, guest->boundary.order.plan->limits.of[LIMIT_CPUS]);
}

uint64_t guest_leave_ms(const struct guest_boundary *guest, int workspace_fd)
{
    return guest_timeout_ms(guest, quick_leave_ms(workspace_fd));
}

bool guest_took_leave(int lifeline_fd)
{
    struct boundary_event event = native_last_event(lifeline_fd, &(struct boundary_usage){ 0 });
    return event.kind == BOUNDARY_EXITED && event.value == 0;
}

bool guest_await_files(int lifeline_fd, int workspace_fd, const json_t *traces)
{
    uint64_t began = clock_steady_ms(), millicpus = (uint64_t)json_count(traces, TRACE_MILLICPUS);
    while (poll(&(struct pollfd){ lifeline_fd, POLLIN, 0 }, 1, 100) <= 0)
        if (clock_steady_ms() - began > scaled(quick_leave_ms(workspace_fd), millicpus))
            return false;
    return guest_took_leave(lifeline_fd);
}
