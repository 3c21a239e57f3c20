/* What the outer sandbox and the guest are each told of the plan. */
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "supervisor/boundary/guest/guest.h"
#include "supervisor/boundary/native/native.h"
#include "supervisor/boundary/vm/vm.h"

/* The last resort, should the guest be taken over while the supervisor is stopped. */
#define OUTER_EXTRA_MS ((uint64_t)600 * 1000)

/* Of a prepared sandbox that is not known yet. */
static bool may_want_workspace(const struct boundary_order *order)
{
    return order->wants_workspace || order->is_prepared;
}

static void add_grants(struct guest_boundary *guest)
{
    struct plan *outer = &guest->outer_plan;
    VECTOR_EACH (grant, &guest->boundary.order.plan->mounts) {
        char *target = guest->engine->sees_outer ? xstrdup(grant->target)
                                                 : xformat(VM_GRANTS "/%zu", outer->mounts.count);
        struct path_grant *mount = VECTOR_ADD(&outer->mounts);
        *mount = *grant;
        mount->target = target;
    }
}

static int add_engine_files(struct guest_boundary *guest, struct error *err)
{
    AUTO_FREE char *bridge = helper_path("cordon-bridge", err);
    if (!bridge || engine_add_file(&guest->launch, bridge, BRIDGE_PROGRAM, err) < 0)
        return -1;
    VECTOR_EACH (file, &guest->launch.files) {
        struct stat status;
        if (stat(file->source, &status) < 0)
            return error_errno(err, "find %s", file->source);
        *VECTOR_ADD(&guest->outer_plan.mounts) = (struct path_grant){
            .given = file->source,
            .source = file->source,
            .target = xstrdup(file->target),
            .is_folder = S_ISDIR(status.st_mode),
            .device = status.st_dev,
            .inode = status.st_ino,
        };
    }
    return 0;
}

int guest_open_outer(struct guest_boundary *guest, struct error *err)
{
    struct boundary_order order = guest->boundary.order;
    const struct engine_launch *launch = &guest->launch;
    struct plan *outer = &guest->outer_plan;
    *outer = (struct plan){ .workdir = (char *)"", .limits = order.plan->limits };
    outer->scratch = order.plan->scratch;
    outer->cache_size = order.plan->cache_size;
    if (guest->engine->sees_outer) {
        outer->project = order.plan->project;
        outer->for_server = order.plan->for_server;
    }
    uint64_t *limits = outer->limits.of;
    uint64_t extra_ms = guest_timeout_ms(guest, OUTER_EXTRA_MS + limits[LIMIT_DISK] / (MIB / 1024));
    limits[LIMIT_DISK] = boundary_room_for_files(order.plan);
    limits[LIMIT_MEMORY] = launch->memory;
    limits[LIMIT_PIDS] = launch->pids;
    limits[LIMIT_TIMEOUT] += extra_ms;
    limits[LIMIT_CPU_TIME] += extra_ms;
    add_grants(guest);
    if (add_engine_files(guest, err) < 0)
        return -1;
    guest->hosting.nests = guest->engine->sees_outer;
    guest->hosting.lingers = !guest->engine->sees_outer && may_want_workspace(&order);
    guest->hosting.uses_kvm = launch->uses_kvm;
    guest->hosting.job_memory = order.plan->limits.of[LIMIT_MEMORY];
    order.plan = outer;
    order.hosting = &guest->hosting;
    if (order.image && !guest->engine->sees_outer) {
        order.image = NULL;
        order.hidden_in_system = (struct strings){ 0 };
    }
    return (guest->outer = native_boundary.open(&order, err)) ? 0 : -1;
}

static int open_lines(struct guest_boundary *guest, struct error *err)
{
    int control[2], complaints[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, control) < 0)
        return error_errno(err, "make a control socket");
    guest->boundary.event_fd = guest->control.fd = control[0];
    guest->hosting.fds[0] = control[1];
    if (pipe2(complaints, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    guest->complaints_fd = complaints[0];
    guest->hosting.fds[1] = complaints[1];
    /* QEMU opens it again as /dev/stderr, and a root caller's QEMU is another user. */
    if (fchmod(complaints[1], 0622) < 0 || fcntl(complaints[0], F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "set up a pipe");
    return 0;
}

static bool are_one_pipe(int first, int second)
{
    struct stat a, b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_ino == b.st_ino;
}

int guest_begin_outer(struct guest_boundary *guest, const struct boundary_streams *streams,
                      struct error *err)
{
    const struct boundary *boundary = &guest->boundary;
    struct boundary *outer = guest->outer;
    guest->guest_flags =
        streams->terminal | (boundary->order.image ? GUEST_HAS_IMAGE : 0) |
        (boundary->order.plan->for_session ? GUEST_IS_SESSION : 0) |
        (boundary->order.plan->for_server ? GUEST_IS_SERVED : 0) |
        (boundary->order.is_prepared && boundary->order.plan->for_session ? GUEST_IS_PREPARED : 0) |
        (boundary->order.plan->scratch == SCRATCH_DISK ? GUEST_ON_DISK : 0) |
        (may_want_workspace(&boundary->order) ? GUEST_WANTS_WORKSPACE : 0) |
        (are_one_pipe(streams->fds[1], streams->fds[2]) ? GUEST_MERGED : 0);
    VECTOR_EACH (file, &boundary->provisions->files)
        if (guest->engine->sees_outer)
            buffer_add(provide_file(&guest->launch.provisions, file->path), file->content.data,
                       file->content.size);
    outer->provisions = &guest->launch.provisions;
    VECTOR_EACH (door, &boundary->doors)
        *VECTOR_ADD(&outer->doors) = *door;
    VECTOR_EACH (bytes, &boundary->cache_bytes)
        *VECTOR_ADD(&outer->cache_bytes) = *bytes;
    /* The job's mounts are the outer sandbox's first, so not even the engine sees these. */
    VECTOR_EACH (file, &boundary->hidden)
        boundary_hide(outer, file->mount, file->path);
    return open_lines(guest, err) < 0 ? -1 : outer->kind->begin(outer, streams, err);
}

int guest_start_outer(struct guest_boundary *guest, struct error *err)
{
    struct boundary *outer = guest->outer;
    AUTO_STRINGS struct strings command = { 0 }, variables = { 0 };
    strings_add(&command, BRIDGE_PROGRAM);
    strings_add(&command, guest->engine->sees_outer     ? "none"
                          : guest->boundary.order.image ? "grants"
                                                        : "system");
    strings_add_all(&command, &guest->launch.command);
    strings_add(&variables, "PATH=/usr/bin:/bin");
    if (plan_moves_workspace(&guest->outer_plan))
        strings_take(&variables,
                     xformat(WORKSPACE_VARIABLE "=%s", plan_workspace(&guest->outer_plan)));
    if (outer->kind->start(outer, &command, &variables, err) < 0)
        return -1;
    guest->outer_started = true;
    if (outer->terminal_fd >= 0)
        outer->kind->resume(outer);
    return 0;
}

void guest_send_plan(struct guest_boundary *guest)
{
    const struct boundary *boundary = &guest->boundary;
    const struct plan *plan = boundary->order.plan;
    struct feed *control = &guest->control;
    struct limits limits = plan->limits;
    /* The outer sandbox slows the whole guest. To do it inside too would do it twice. */
    limits.of[LIMIT_CPUS] = roundup(limits.of[LIMIT_CPUS], 1000);
    for (uint32_t limit = 0; limit < LIMIT_COUNT; limit++)
        feed_step(control, (struct step_header){ GUEST_LIMIT, limit, limits.of[limit], 0, 0 }, NULL,
                  NULL);
    if (!guest->engine->sees_outer) {
        VECTOR_EACH (mount, &plan->mounts)
            feed_step(control, (struct step_header){ GUEST_MOUNT, mount->is_folder, 0, 0, 0 },
                      mount->target, NULL);
        VECTOR_EACH (file, &boundary->provisions->files)
            feed_bytes(control, GUEST_FILE, file->path, buffer_text(&file->content),
                       file->content.size);
    }
    if (plan->project.top)
        feed_text(control, GUEST_PROJECT, plan->project.top, NULL);
    if (plan->project.repository)
        feed_text(control, GUEST_REPOSITORY, plan->project.repository, plan->project.git_folder);
    VECTOR_EACH (door, &boundary->doors)
        feed_record(control, (struct step_header){ .kind = GUEST_DOOR }, NULL, door, sizeof(*door));
    feed_step(control,
              (struct step_header){ GUEST_BUILD, guest->guest_flags, boundary->order.umask, 0, 0 },
              boundary->order.id, plan->workdir);
}
