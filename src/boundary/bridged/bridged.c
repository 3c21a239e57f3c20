#include "boundary/bridged/bridged.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "boundary/gvisor/gvisor.h"
#include "boundary/native/native.h"
#include "boundary/vm/vm.h"

#define START_PATIENCE_MS 120000
#define LEAVE_PATIENCE_MS 5000
#define SAMPLE_PATIENCE_MS 2000
/* A workspace gets time to begin, and more for all that has arrived. */
#define WORKSPACE_PATIENCE_MS 30000
#define WORKSPACE_BYTES_EACH_MS 1024
#define WORKSPACE_MS_EACH_FILE 10

static struct bridged *bridged_of(const struct boundary *boundary)
{
    return (struct bridged *)boundary;
}

static void swap_feeds(struct bridged *bridged, struct feed *lender)
{
    struct feed held = bridged->boundary.feed;
    bridged->boundary.feed = *lender;
    *lender = held;
}

static void return_feed(struct bridged *bridged)
{
    if (bridged->lender)
        swap_feeds(bridged, bridged->lender);
    bridged->lender = NULL;
}

static void bridged_free(struct boundary *boundary)
{
    struct bridged *bridged = bridged_of(boundary);
    return_feed(bridged);
    if (bridged->outer)
        bridged->outer->kind->free(bridged->outer);
    feed_close(&bridged->control);
    int *fds[] = { &bridged->master_fd, &bridged->complaints_fd, &bridged->hosting.fds[0],
                   &bridged->hosting.fds[1] };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    VECTOR_EACH (mount, &bridged->outer_plan.mounts)
        free(mount->target);
    free(bridged->outer_plan.mounts.items);
    engine_launch_free(&bridged->launch);
    buffer_free(&bridged->complaints);
    boundary_free_common(boundary);
    free(bridged);
}

static struct boundary *open_with(const struct boundary_kind *kind, const struct engine *engine,
                                  const struct boundary_order *order, struct error *err)
{
    struct bridged *bridged = xcalloc(1, sizeof(*bridged));
    struct boundary *boundary = &bridged->boundary;
    *bridged = (struct bridged){
        .boundary = { .kind = kind, .order = *order, .feed.fd = -1, .terminal_fd = -1 },
        .engine = engine,
        .hosting.fds = { -1, -1 },
        .control = { .fd = -1, .cancel_fd = order->cancel_fd },
        .master_fd = -1,
        .complaints_fd = -1,
    };
    if (engine->prepare(order, &bridged->launch, err) < 0 || bridged_open_outer(bridged, err) < 0) {
        error_context(err, "refused --isolation %s", kind->name);
        bridged_free(boundary);
        return NULL;
    }
    struct boundary_facts *facts = &boundary->facts;
    memcpy(facts->enforced_by, bridged->outer->facts.enforced_by, sizeof(facts->enforced_by));
    facts->enforced_by[LIMIT_PIDS] = engine->sees_outer ? "rlimit" : "cgroup-v2";
    VECTOR_EACH (weakness, &bridged->outer->facts.weaknesses)
        strings_add(&facts->weaknesses, *weakness);
    facts->engine = (struct engine_facts){ bridged->launch.description, bridged->launch.memory,
                                           bridged->launch.pids };
    boundary->sample_every_ms = bridged->outer->sample_every_ms;
    bridged->control.patience_ms = (int)bridged_patience(bridged, START_PATIENCE_MS);
    return boundary;
}

static json_t *bridged_traces(const struct boundary *boundary)
{
    return native_boundary.traces(bridged_of(boundary)->outer);
}

static int bridged_begin(struct boundary *boundary, const struct boundary_streams *streams,
                         struct error *err)
{
    return bridged_begin_outer(bridged_of(boundary), streams, err);
}

/* A guest that sees the outer sandbox's files starts once the inputs are there. */
static int bridged_build(struct boundary *boundary, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    struct boundary *outer = bridged->outer;
    if (outer->kind->build(outer, err) < 0 ||
        (!bridged->engine->sees_outer && bridged_start_outer(bridged, err) < 0))
        return -1;
    bridged_brief_guest(bridged);
    bridged->lender = bridged->engine->sees_outer ? &outer->feed : &bridged->control;
    swap_feeds(bridged, bridged->lender);
    return 0;
}

/* Hears the guest and the engine for a moment. 1 if `fd` is readable, -1 if the caller cancels. */
static int attend(struct bridged *bridged, int fd)
{
    struct pollfd waits[] = { { bridged->silent ? -1 : bridged->control.fd, POLLIN, 0 },
                              { bridged->complaints_fd, POLLIN, 0 },
                              { bridged->boundary.order.cancel_fd, POLLIN, 0 },
                              { fd, POLLIN, 0 } };
    poll(waits, ARRAY_LEN(waits), 100);
    struct boundary_event event = { EVENT_NONE, 0 };
    if (waits[0].revents)
        event = bridged_hear_guest(bridged);
    if (event.kind != EVENT_NONE) {
        bridged->overheard = event;
        bridged->boundary.has_event = true;
    }
    if (waits[1].revents)
        bridged_hear_engine(bridged);
    return waits[2].revents ? -1 : waits[3].revents && !waits[0].revents;
}

static int await_guest(struct bridged *bridged, struct error *err)
{
    const char *engine = bridged->launch.description;
    uint64_t patience = bridged_patience(bridged, START_PATIENCE_MS);
    for (uint64_t began = clock_steady_ms(); !bridged->boundary.facts.confined;) {
        if (attend(bridged, -1) < 0)
            return error_set(err, "the job was stopped before it started");
        if (bridged->silent)
            return error_set(err, "%s ended before the job started", engine);
        if (clock_steady_ms() - began > patience)
            return error_set(err, "%s did not start the job within %s", engine,
                             amount_format(patience, UNIT_MILLISECONDS).text);
    }
    return 0;
}

static void take_over_from_outer(struct bridged *bridged)
{
    struct boundary *boundary = &bridged->boundary, *outer = bridged->outer;
    VECTOR_EACH (socket, &outer->gateway)
        *VECTOR_ADD(&boundary->gateway) = *socket;
    outer->gateway.count = 0;
    boundary->terminal_fd = take_fd(&outer->terminal_fd);
    if (boundary->terminal_fd >= 0)
        bridged->master_fd = fcntl(boundary->terminal_fd, F_DUPFD_CLOEXEC, 0);
    boundary->facts.host_uid = outer->facts.host_uid;
    VECTOR_EACH (mount, &outer->facts.mounts)
        if (bridged->engine->sees_outer && !path_within(mount->path, ENGINE_FOLDER))
            *VECTOR_ADD(&boundary->facts.mounts) =
                (struct visible_mount){ xstrdup(mount->path), mount->writable, mount->served_by };
    bridged->cpu_before_ms = outer->usage.cpu_ms;
}

static int bridged_start(struct boundary *boundary, const struct strings *command,
                         const struct strings *variables, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    struct feed *control = &bridged->control;
    return_feed(bridged);
    if (!bridged->outer_started && bridged_start_outer(bridged, err) < 0)
        return -1;
    VECTOR_EACH (variable, variables)
        feed_text(control, STEP_VARIABLE, *variable, NULL);
    VECTOR_EACH (word, command)
        feed_text(control, STEP_ARGUMENT, *word, NULL);
    feed_text(control, GUEST_START, NULL, NULL);
    if (feed_flush(control, err) < 0 || await_guest(bridged, err) < 0 ||
        bridged->outer->kind->sample(bridged->outer, err) < 0)
        return -1;
    take_over_from_outer(bridged);
    return 0;
}

/* Never waits: a guest that does not read its orders is ended without them. */
static void send_order(struct bridged *bridged, struct step_header order, const void *data,
                       size_t size)
{
    struct error unheard;
    bridged->control.cancel_fd = -1;
    bridged->control.patience_ms = 1;
    feed_record(&bridged->control, order, NULL, data, size);
    feed_flush(&bridged->control, &unheard);
}

static void pass_on_size(struct bridged *bridged)
{
    struct winsize size;
    if (bridged->master_fd < 0 || ioctl(bridged->master_fd, TIOCGWINSZ, &size) < 0 ||
        memcmp(&size, &bridged->size, sizeof(size)) == 0)
        return;
    bridged->size = size;
    send_order(bridged, (struct step_header){ .kind = GUEST_RESIZE }, &size, sizeof(size));
}

/* The guest's pty gets the settings that the outer one was given, which then only carries bytes. */
static void bridged_resume(struct boundary *boundary)
{
    struct bridged *bridged = bridged_of(boundary);
    struct termios settings = { 0 }, raw;
    tcgetattr(bridged->master_fd, &settings);
    raw = settings;
    cfmakeraw(&raw);
    tcsetattr(bridged->master_fd, TCSANOW, &raw);
    pass_on_size(bridged);
    send_order(bridged, (struct step_header){ .kind = GUEST_GO }, &settings, sizeof(settings));
}

static void bridged_signal(struct boundary *boundary, int signal)
{
    send_order(bridged_of(boundary),
               (struct step_header){ .kind = GUEST_SIGNAL, .number = (uint64_t)signal }, NULL, 0);
}

static struct boundary_event bridged_read_event(struct boundary *boundary)
{
    struct bridged *bridged = bridged_of(boundary);
    return boundary->has_event ? bridged->overheard : bridged_hear_guest(bridged);
}

static void note_outer_hits(struct bridged *bridged)
{
    const bool *outer = bridged->outer->usage.hit;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (bridged->engine->sees_outer || limit == LIMIT_MEMORY || limit == LIMIT_CPUS)
            bridged->boundary.usage.hit[limit] |= outer[limit];
}

static int bridged_sample(struct boundary *boundary, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    if (bridged->outer->kind->sample(bridged->outer, err) < 0)
        return -1;
    boundary->usage.cpu_ms = bridged->outer->usage.cpu_ms - bridged->cpu_before_ms;
    note_outer_hits(bridged);
    bridged_hear_engine(bridged);
    pass_on_size(bridged);
    return 0;
}

/* A guest that does not answer in time leaves the last figures standing. */
static int bridged_catch_up(struct boundary *boundary, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    uint64_t give_up = clock_steady_ms() + bridged_patience(bridged, SAMPLE_PATIENCE_MS);
    bridged->awaits_sample = true;
    send_order(bridged, (struct step_header){ .kind = GUEST_SAMPLE }, NULL, 0);
    while (bridged->awaits_sample && !bridged->silent && !boundary->has_event &&
           clock_steady_ms() < give_up && attend(bridged, -1) >= 0)
        continue;
    return bridged_sample(boundary, err);
}

static uint64_t leave_patience(const struct bridged *bridged, int workspace_fd)
{
    struct statfs held;
    if (workspace_fd < 0 || fstatfs(workspace_fd, &held) < 0)
        return bridged_patience(bridged, LEAVE_PATIENCE_MS);
    uint64_t bytes = (held.f_blocks - held.f_bfree) * (uint64_t)held.f_bsize;
    return bridged_patience(bridged, WORKSPACE_PATIENCE_MS + bytes / WORKSPACE_BYTES_EACH_MS +
                                         (held.f_files - held.f_ffree) * WORKSPACE_MS_EACH_FILE);
}

/* A guest that answers too late makes no sense, which ends the job. */
static const char *bridged_freeze(struct boundary *boundary, const char *path, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    AUTO_CLOSE int workspace = bridged->outer->kind->open_workspace(bridged->outer, err);
    bridged->freeze = FREEZE_ASKED;
    error_set(&bridged->why_unfrozen, "the guest was lost or too slow");
    feed_text(&bridged->control, GUEST_FREEZE, path, NULL);
    bool waits = feed_flush(&bridged->control, err) == 0;
    for (uint64_t began = clock_steady_ms(); waits && bridged->freeze == FREEZE_ASKED;)
        waits = attend(bridged, -1) >= 0 && !boundary->has_event &&
                clock_steady_ms() - began < leave_patience(bridged, workspace);
    if (bridged->freeze == FREEZE_DONE)
        return bridged->engine->sees_outer ? "signal" : "cgroup-v2";
    *err = bridged->why_unfrozen;
    return NULL;
}

static void bridged_thaw(struct boundary *boundary)
{
    bridged_of(boundary)->freeze = FREEZE_NONE;
    send_order(bridged_of(boundary), (struct step_header){ .kind = GUEST_THAW }, NULL, 0);
}

/* The guest ends the job and sends what is left. The bridge's status says whether all of it came.
 */
static bool let_guest_leave(struct bridged *bridged)
{
    struct boundary *outer = bridged->outer;
    struct error unused;
    bool wanted = bridged->boundary.order.wants_workspace;
    AUTO_CLOSE int workspace = wanted ? outer->kind->open_workspace(outer, &unused) : -1;
    send_order(bridged, (struct step_header){ .kind = GUEST_STOP, .flags = wanted }, NULL, 0);
    int heard = 0;
    for (uint64_t began = clock_steady_ms();
         !heard && clock_steady_ms() - began < leave_patience(bridged, workspace);)
        heard = attend(bridged, outer->event_fd);
    if (heard <= 0)
        return false;
    struct boundary_event event = outer->kind->read_event(outer);
    return event.kind == EVENT_EXITED && event.value == 0;
}

static bool bridged_stop(struct boundary *boundary, struct error *reason)
{
    struct bridged *bridged = bridged_of(boundary);
    struct error unmeasured;
    return_feed(bridged);
    bool ran = boundary->facts.confined, lost = !ran || bridged->silent;
    if (ran)
        bridged_sample(boundary, &unmeasured);
    bridged->took_leave = !lost && let_guest_leave(bridged);
    bool stopped = bridged->outer->kind->stop(bridged->outer, reason);
    note_outer_hits(bridged);
    for (int left = MOST_SERVED; left && !bridged->silent && is_readable(bridged->control.fd);
         left--)
        bridged_hear_guest(bridged);
    if (lost && bridged->outer_started)
        bridged_explain_loss(bridged, reason);
    return stopped;
}

static int bridged_open_workspace(struct boundary *boundary, struct error *err)
{
    struct bridged *bridged = bridged_of(boundary);
    if (bridged->took_leave || bridged->freeze == FREEZE_DONE || bridged->engine->sees_outer)
        return bridged->outer->kind->open_workspace(bridged->outer, err);
    if (!bridged_explain_loss(bridged, err))
        error_set(err, "the guest was lost or too slow");
    return error_context(err, "released nothing, as the workspace did not leave the VM whole");
}

static void bridged_destroy(struct boundary *boundary, struct cleanup *cleanup)
{
    native_boundary.destroy(bridged_of(boundary)->outer, cleanup);
}

static struct boundary *open_gvisor(const struct boundary_order *order, struct error *err)
{
    return open_with(&gvisor_boundary, &gvisor_engine, order, err);
}

static struct boundary *open_vm(const struct boundary_order *order, struct error *err)
{
    return open_with(&vm_boundary, &vm_engine, order, err);
}

#define BRIDGED_CALLS                                                                              \
    .traces = bridged_traces, .begin = bridged_begin, .build = bridged_build,                      \
    .start = bridged_start, .resume = bridged_resume, .read_event = bridged_read_event,            \
    .sample = bridged_sample, .catch_up = bridged_catch_up, .signal = bridged_signal,              \
    .freeze = bridged_freeze, .thaw = bridged_thaw, .stop = bridged_stop,                          \
    .open_workspace = bridged_open_workspace, .destroy = bridged_destroy, .free = bridged_free,    \
    .reap = native_reap

const struct boundary_kind gvisor_boundary = { "gvisor", open_gvisor, BRIDGED_CALLS };
const struct boundary_kind vm_boundary = { "vm", open_vm, BRIDGED_CALLS };
