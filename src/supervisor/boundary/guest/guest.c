#include "supervisor/boundary/guest/guest.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/gvisor/gvisor.h"
#include "supervisor/boundary/native/native.h"
#include "supervisor/boundary/vm/vm.h"

#define START_PATIENCE_MS 120000
#define SAMPLE_PATIENCE_MS 2000
#define DOOR_PATIENCE_MS 20000

static struct guest_boundary *guest_of(const struct boundary *boundary)
{
    return (struct guest_boundary *)boundary;
}

static void swap_feeds(struct guest_boundary *guest, struct feed *lender)
{
    struct feed held = guest->boundary.feed;
    guest->boundary.feed = *lender;
    *lender = held;
}

static void return_feed(struct guest_boundary *guest)
{
    if (guest->lender)
        swap_feeds(guest, guest->lender);
    guest->lender = NULL;
}

static void guest_free(struct boundary *boundary)
{
    struct guest_boundary *guest = guest_of(boundary);
    return_feed(guest);
    if (guest->outer)
        guest->outer->kind->free(guest->outer);
    feed_close(&guest->control);
    int *fds[] = { &guest->master_fd, &guest->complaints_fd, &guest->hosting.fds[0],
                   &guest->hosting.fds[1] };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    VECTOR_EACH (mount, &guest->outer_plan.mounts)
        free(mount->target);
    free(guest->outer_plan.mounts.items);
    engine_launch_free(&guest->launch);
    buffer_free(&guest->complaints);
    boundary_free_common(boundary);
    free(guest);
}

static struct boundary *open_with(const struct boundary_kind *kind, const struct engine *engine,
                                  const struct boundary_order *order, struct error *err)
{
    struct guest_boundary *guest = xcalloc(1, sizeof(*guest));
    struct boundary *boundary = &guest->boundary;
    *guest = (struct guest_boundary){
        .boundary = { .kind = kind, .order = *order, .feed.fd = -1, .terminal_fd = -1 },
        .engine = engine,
        .hosting.fds = { -1, -1 },
        .control = { .fd = -1, .cancel_fd = order->cancel_fd },
        .master_fd = -1,
        .complaints_fd = -1,
    };
    if (engine->prepare(order, &guest->launch, err) < 0 || guest_open_outer(guest, err) < 0) {
        error_context(err, "refused --isolation %s", kind->name);
        guest_free(boundary);
        return NULL;
    }
    struct boundary_facts *facts = &boundary->facts;
    memcpy(facts->enforced_by, guest->outer->facts.enforced_by, sizeof(facts->enforced_by));
    facts->enforced_by[LIMIT_PIDS] = engine->sees_outer ? "rlimit" : "cgroup-v2";
    strings_add_all(&facts->weaknesses, &guest->outer->facts.weaknesses);
    facts->engine = (struct engine_facts){ guest->launch.description, guest->launch.memory,
                                           guest->launch.pids };
    boundary->sample_every_ms = guest->outer->sample_every_ms;
    guest->control.patience_ms = (int)guest_timeout_ms(guest, START_PATIENCE_MS);
    return boundary;
}

static json_t *guest_traces(const struct boundary *boundary)
{
    json_t *traces = native_boundary.traces(guest_of(boundary)->outer);
    json_object_set_new(traces, TRACE_MILLICPUS,
                        json_integer((json_int_t)boundary->order.plan->limits.of[LIMIT_CPUS]));
    return traces;
}

static int guest_begin(struct boundary *boundary, const struct boundary_streams *streams,
                       struct error *err)
{
    return guest_begin_outer(guest_of(boundary), streams, err);
}

/* A guest that sees the outer sandbox's files starts once the inputs are there. */
static int guest_build(struct boundary *boundary, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    struct boundary *outer = guest->outer;
    if (outer->kind->build(outer, err) < 0 ||
        (!guest->engine->sees_outer && guest_start_outer(guest, err) < 0))
        return -1;
    guest_send_plan(guest);
    guest->lender = guest->engine->sees_outer ? &outer->feed : &guest->control;
    swap_feeds(guest, guest->lender);
    return 0;
}

/* Later files reach gVisor as they reach a VM. */
static int guest_prepare(struct boundary *boundary, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    return_feed(guest);
    if ((!guest->outer_started && guest_start_outer(guest, err) < 0) ||
        feed_flush(&guest->control, err) < 0)
        return -1;
    guest->lender = &guest->control;
    swap_feeds(guest, guest->lender);
    return 0;
}

/* Hears the guest and the engine for a moment. 1 if `fd` is readable, -1 if `cancel_fd` is. */
static int attend_until(struct guest_boundary *guest, int fd, int cancel_fd)
{
    struct pollfd waits[] = { { guest->silent ? -1 : guest->control.fd, POLLIN, 0 },
                              { guest->complaints_fd, POLLIN, 0 },
                              { cancel_fd, POLLIN, 0 },
                              { fd, POLLIN, 0 } };
    poll(waits, ARRAY_LEN(waits), 100);
    struct boundary_event event = { BOUNDARY_NONE, 0 };
    if (waits[0].revents)
        event = guest_read_reports(guest);
    if (event.kind != BOUNDARY_NONE) {
        guest->overheard = event;
        guest->boundary.has_event = true;
    }
    if (waits[1].revents)
        guest_read_complaints(guest);
    return waits[2].revents ? -1 : waits[3].revents && !waits[0].revents;
}

static int attend(struct guest_boundary *guest)
{
    return attend_until(guest, -1, guest->boundary.order.cancel_fd);
}

static int await_guest(struct guest_boundary *guest, struct error *err)
{
    const char *engine = guest->launch.description;
    uint64_t patience = guest_timeout_ms(guest, START_PATIENCE_MS);
    for (uint64_t began = clock_steady_ms(); !guest->boundary.facts.confined;) {
        if (attend(guest) < 0)
            return error_set(err, "the job was stopped before it started");
        if (guest->silent)
            return error_set(err, "%s ended before the job started", engine);
        if (clock_steady_ms() - began > patience)
            return error_set(err, "%s did not start the job within %s", engine,
                             amount_format(patience, UNIT_MILLISECONDS).text);
    }
    return 0;
}

static void take_sockets_from_outer(struct guest_boundary *guest)
{
    VECTOR_EACH (socket, &guest->outer->gateway)
        *VECTOR_ADD(&guest->boundary.gateway) = *socket;
    guest->outer->gateway.count = 0;
}

static void take_over_from_outer(struct guest_boundary *guest)
{
    struct boundary *boundary = &guest->boundary, *outer = guest->outer;
    take_sockets_from_outer(guest);
    boundary->terminal_fd = take_fd(&outer->terminal_fd);
    if (boundary->terminal_fd >= 0)
        guest->master_fd = fcntl(boundary->terminal_fd, F_DUPFD_CLOEXEC, 0);
    boundary->facts.host_uid = outer->facts.host_uid;
    VECTOR_EACH (mount, &outer->facts.mounts)
        if (guest->engine->sees_outer && !path_within(mount->path, ENGINE_FOLDER))
            *VECTOR_ADD(&boundary->facts.mounts) =
                (struct visible_mount){ xstrdup(mount->path), mount->writable, mount->served_by };
    guest->cpu_before_ms = outer->usage.cpu_ms;
}

static int guest_start(struct boundary *boundary, const struct strings *command,
                       const struct strings *variables, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    struct feed *control = &guest->control;
    return_feed(guest);
    if (!guest->outer_started && guest_start_outer(guest, err) < 0)
        return -1;
    VECTOR_EACH (variable, variables)
        feed_text(control, STEP_VARIABLE, *variable, NULL);
    VECTOR_EACH (word, command)
        feed_text(control, STEP_ARGUMENT, *word, NULL);
    feed_text(control, GUEST_START, NULL, NULL);
    if (feed_flush(control, err) < 0 || await_guest(guest, err) < 0)
        return -1;
    /* The command runs by now, and a start that failed would discard its work. */
    struct error told_by_the_next_sample;
    guest->outer->kind->sample(guest->outer, &told_by_the_next_sample);
    take_over_from_outer(guest);
    return 0;
}

/* Never waits: a guest that does not read its orders is ended without them. */
static void send_order(struct guest_boundary *guest, struct step_header order, const void *data,
                       size_t size)
{
    struct error unheard;
    guest->control.cancel_fd = -1;
    guest->control.patience_ms = 1;
    feed_record(&guest->control, order, NULL, data, size);
    feed_flush(&guest->control, &unheard);
}

static void guest_start_clock(struct boundary *boundary)
{
    struct guest_boundary *guest = guest_of(boundary);
    guest->outer->kind->start_clock(guest->outer);
    guest->cpu_before_ms = boundary->usage.cpu_ms = 0;
    if (boundary->facts.confined)
        send_order(guest, (struct step_header){ .kind = GUEST_CLOCK }, NULL, 0);
}

static void pass_on_size(struct guest_boundary *guest)
{
    struct winsize size;
    if (guest->master_fd < 0 || ioctl(guest->master_fd, TIOCGWINSZ, &size) < 0 ||
        memcmp(&size, &guest->size, sizeof(size)) == 0)
        return;
    guest->size = size;
    send_order(guest, (struct step_header){ .kind = GUEST_RESIZE }, &size, sizeof(size));
}

/* The guest's pty gets the settings that the outer one was given, which then only carries bytes. */
static void guest_resume(struct boundary *boundary)
{
    struct guest_boundary *guest = guest_of(boundary);
    struct termios settings = { 0 }, raw;
    tcgetattr(guest->master_fd, &settings);
    raw = settings;
    cfmakeraw(&raw);
    tcsetattr(guest->master_fd, TCSANOW, &raw);
    pass_on_size(guest);
    send_order(guest, (struct step_header){ .kind = GUEST_GO }, &settings, sizeof(settings));
}

static void guest_signal(struct boundary *boundary, int signal)
{
    send_order(guest_of(boundary),
               (struct step_header){ .kind = GUEST_SIGNAL, .number = (uint64_t)signal }, NULL, 0);
}

/* A guest that has left an earlier order unanswered is not asked again, so that no answer can be
 * taken for the wrong door's. */
static int guest_add_door(struct boundary *boundary, const struct boundary_door *door,
                          struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    struct boundary *outer = guest->outer;
    if (guest->awaits_door)
        return error_set(err, "the guest has not answered an earlier request");
    if (!boundary_has_door(outer, door) && outer->kind->add_door(outer, door, err) < 0)
        return -1;
    take_sockets_from_outer(guest);
    uint64_t give_up = clock_steady_ms() + guest_timeout_ms(guest, DOOR_PATIENCE_MS);
    guest->awaits_door = true;
    error_set(&guest->why_no_door, "the guest was lost or too slow");
    send_order(guest, (struct step_header){ .kind = GUEST_DOOR }, door, sizeof(*door));
    while (guest->awaits_door && !guest->silent && !boundary->has_event &&
           clock_steady_ms() < give_up && attend(guest) >= 0)
        continue;
    if (*guest->why_no_door.text) {
        *err = guest->why_no_door;
        return -1;
    }
    *VECTOR_ADD(&boundary->doors) = *door;
    return 0;
}

/* gVisor keeps a file open once the job has looked at it, and does not see a cover then. A guest
 * also remembers each file's size, which would not fit a newer file under the same name. */
static void guest_update_mounts(struct boundary *boundary, uint64_t changed, struct cover *covers,
                                size_t count)
{
    (void)changed;
    struct guest_boundary *guest = guest_of(boundary);
    native_update_mounts(guest->outer, 0, covers, count);
    for (size_t i = 0; i < count && guest->engine->sees_outer; i++)
        covers[i].cause = covers[i].cause ? covers[i].cause : EALREADY;
}

static int guest_network_fd(const struct boundary *boundary)
{
    return native_network_fd(guest_of(boundary)->outer);
}

static void guest_call_back(struct boundary *boundary, uint16_t port)
{
    send_order(guest_of(boundary), (struct step_header){ .kind = GUEST_CALL_BACK, .number = port },
               NULL, 0);
}

static struct boundary_event guest_read_event(struct boundary *boundary)
{
    struct guest_boundary *guest = guest_of(boundary);
    return boundary->has_event ? guest->overheard : guest_read_reports(guest);
}

static void note_outer_hits(struct guest_boundary *guest)
{
    const bool *outer = guest->outer->usage.hit;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (guest->engine->sees_outer || limit == LIMIT_MEMORY || limit == LIMIT_CPUS)
            guest->boundary.usage.hit[limit] |= outer[limit];
}

static int guest_sample(struct boundary *boundary, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    if (guest->outer->kind->sample(guest->outer, err) < 0)
        return -1;
    boundary->usage.cpu_ms = guest->outer->usage.cpu_ms - guest->cpu_before_ms;
    boundary->usage.memory = guest->outer->usage.memory;
    boundary->usage.files = guest->outer->usage.files;
    note_outer_hits(guest);
    guest_read_complaints(guest);
    pass_on_size(guest);
    return 0;
}

/* A guest that does not answer in time leaves the last figures standing. */
static int guest_catch_up(struct boundary *boundary, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    uint64_t give_up = clock_steady_ms() + guest_timeout_ms(guest, SAMPLE_PATIENCE_MS);
    guest->awaits_sample = true;
    send_order(guest, (struct step_header){ .kind = GUEST_SAMPLE }, NULL, 0);
    while (guest->awaits_sample && !guest->silent && !boundary->has_event &&
           clock_steady_ms() < give_up && attend(guest) >= 0)
        continue;
    return guest_sample(boundary, err);
}

static const char *guest_freeze(struct boundary *boundary, const char *path, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    AUTO_CLOSE int workspace = guest->outer->kind->open_workspace(guest->outer, err);
    guest->freeze = FREEZE_ASKED;
    error_set(&guest->why_unfrozen, "the guest was lost or too slow");
    feed_text(&guest->control, GUEST_FREEZE, path, NULL);
    bool waits = feed_flush(&guest->control, err) == 0;
    for (uint64_t began = clock_steady_ms(); waits && guest->freeze == FREEZE_ASKED;)
        waits = attend(guest) >= 0 && !boundary->has_event &&
                clock_steady_ms() - began < guest_leave_ms(guest, workspace);
    if (guest->freeze == FREEZE_DONE)
        return guest->engine->sees_outer ? "signal" : "cgroup-v2";
    guest->forsaken_freezes += guest->freeze == FREEZE_ASKED;
    *err = guest->why_unfrozen;
    return NULL;
}

static void guest_thaw(struct boundary *boundary)
{
    guest_of(boundary)->freeze = FREEZE_NONE;
    send_order(guest_of(boundary), (struct step_header){ .kind = GUEST_THAW }, NULL, 0);
}

/* The guest ends the job and sends what is left. That may be the only copy of the work, so a signal
 * is left for the gate. */
static bool let_guest_leave(struct guest_boundary *guest)
{
    struct boundary *outer = guest->outer;
    struct error unused;
    bool wanted = guest->boundary.order.wants_workspace;
    AUTO_CLOSE int workspace = wanted ? outer->kind->open_workspace(outer, &unused) : -1;
    send_order(guest, (struct step_header){ .kind = GUEST_STOP, .flags = wanted }, NULL, 0);
    int heard = 0;
    for (uint64_t began = clock_steady_ms();
         !heard && clock_steady_ms() - began < guest_leave_ms(guest, workspace);)
        heard = attend_until(guest, outer->event_fd, wanted ? -1 : guest->boundary.order.cancel_fd);
    return heard > 0 && guest_took_leave(outer->event_fd);
}

static bool guest_stop(struct boundary *boundary, struct error *reason)
{
    struct guest_boundary *guest = guest_of(boundary);
    struct error unmeasured;
    return_feed(guest);
    bool ran = boundary->facts.confined, lost = !ran || guest->silent;
    if (ran)
        guest_sample(boundary, &unmeasured);
    guest->took_leave = !lost && let_guest_leave(guest);
    bool stopped = guest->outer->kind->stop(guest->outer, reason);
    note_outer_hits(guest);
    boundary->usage.disk_ran_out = guest->outer->usage.disk_ran_out;
    for (int left = MOST_SERVED; left && !guest->silent && is_readable(guest->control.fd); left--)
        guest_read_reports(guest);
    if (lost && guest->outer_started)
        guest_explain_loss(guest, reason);
    return stopped;
}

static int guest_open_workspace(struct boundary *boundary, struct error *err)
{
    struct guest_boundary *guest = guest_of(boundary);
    if (guest->took_leave || guest->freeze == FREEZE_DONE || guest->engine->sees_outer)
        return guest->outer->kind->open_workspace(guest->outer, err);
    if (!guest_explain_loss(guest, err))
        error_set(err, "the guest was lost or too slow");
    return error_context(err, "released nothing, as the workspace did not leave the VM whole");
}

static int guest_open_landing(struct boundary *boundary, int *lifeline_fd, struct error *err)
{
    struct boundary *outer = guest_of(boundary)->outer;
    *lifeline_fd = outer->event_fd;
    return outer->kind->open_workspace(outer, err);
}

static void guest_destroy(struct boundary *boundary, struct cleanup *cleanup)
{
    native_boundary.destroy(guest_of(boundary)->outer, cleanup);
}

static struct boundary *open_gvisor(const struct boundary_order *order, struct error *err)
{
    return open_with(&gvisor_boundary, &gvisor_engine, order, err);
}

static struct boundary *open_vm(const struct boundary_order *order, struct error *err)
{
    return open_with(&vm_boundary, &vm_engine, order, err);
}

#define GUEST_BOUNDARY_CALLS                                                                       \
    .traces = guest_traces, .begin = guest_begin, .build = guest_build, .start = guest_start,      \
    .resume = guest_resume, .read_event = guest_read_event, .sample = guest_sample,                \
    .catch_up = guest_catch_up, .signal = guest_signal, .freeze = guest_freeze,                    \
    .thaw = guest_thaw, .stop = guest_stop, .open_workspace = guest_open_workspace,                \
    .destroy = guest_destroy, .free = guest_free, .reap = native_reap, .add_door = guest_add_door, \
    .network_fd = guest_network_fd, .call_back = guest_call_back, .prepare = guest_prepare,        \
    .start_clock = guest_start_clock, .update_mounts = guest_update_mounts

const struct boundary_kind gvisor_boundary = { "gvisor", open_gvisor, GUEST_BOUNDARY_CALLS };
const struct boundary_kind vm_boundary = { "vm", open_vm, GUEST_BOUNDARY_CALLS,
                                           .open_landing = guest_open_landing,
                                           .await_files = guest_await_files };
