#include "inside/guest/agent.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/thread.h"
#include "inside/guest/gvisor/gvisor.h"
#include "inside/guest/machine.h"
#include "supervisor/boundary/channel/tree.h"
#include "supervisor/boundary/native/native.h"

#define OUTPUT_STREAMS (1U << STREAM_STDOUT | 1U << STREAM_STDERR | 1U << STREAM_TERMINAL)
#define OUTPUT_PATIENCE_MS 200
#define VM_SAMPLE_MS 100

struct agent {
    bool in_vm;
    struct mux *mux;
    int control_fd;
    int stdin_fd; /* the job's end, to see what it has left there; or -1 */
    struct guest_plan given;
    struct boundary *inner;
    struct relay relay;
    struct inbound_calls inbound;
    bool running, frozen;
    struct guest_report usage; /* as last reported */
};

static _Noreturn void leave(const struct agent *agent)
{
    if (agent->in_vm)
        machine_halt();
    _exit(1);
}

static void *carry_channel(void *context)
{
    const struct agent *agent = context;
    struct error err;
    if (mux_run(agent->mux, &err) < 0)
        dprintf(STDERR_FILENO, "%s\n", err.text);
    leave(agent);
}

/* A report of usage alone is sent only if that has changed. */
static void report(struct agent *agent, int kind, int value, const char *text)
{
    struct guest_report news = { .kind = GUEST_USAGE };
    for (int limit = 0; agent->inner && limit < LIMIT_COUNT; limit++)
        news.hit |= (uint64_t)agent->inner->usage.hit[limit] << limit;
    news.hit |= (uint64_t)(agent->inner && agent->inner->usage.cut_a_writer) << LIMIT_COUNT;
    news.peak_memory = agent->inner ? agent->inner->usage.peak_memory : 0;
    news.memory_kills = agent->inner ? agent->inner->usage.memory_kills : 0;
    news.input_read = mux_bytes_read(agent->mux, STREAM_STDIN, agent->stdin_fd);
    if (kind == GUEST_USAGE && memcmp(&news, &agent->usage, offsetof(__typeof__(news), text)) == 0)
        return;
    agent->usage = news;
    news.kind = kind;
    news.value = value;
    memcpy(news.text, text, strnlen(text, sizeof(news.text) - 1));
    write_all(agent->control_fd, &news, sizeof(news));
}

static int open_streams(struct agent *agent, struct boundary_streams *streams, struct error *err)
{
    *streams =
        (struct boundary_streams){ { -1, -1, -1 }, agent->given.flags & GUEST_TERMINAL_STREAMS };
    for (int i = 0; i < 3; i++) {
        int ends[2];
        if (streams->terminal & 1U << i)
            continue;
        if (i == STDERR_FILENO && agent->given.flags & GUEST_MERGED) {
            streams->fds[i] = fcntl(streams->fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
            continue;
        }
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(err, "make a pipe in the guest");
        streams->fds[i] = ends[i != STDIN_FILENO];
        mux_open(agent->mux, (struct stream_opening){ .kind = (uint16_t)i },
                 i ? (struct stream_ends){ ends[0], -1 } : (struct stream_ends){ -1, ends[1] });
    }
    agent->stdin_fd = streams->fds[STDIN_FILENO];
    return 0;
}

static int furnish_machine(struct agent *agent, struct error *err)
{
    struct guest_plan *given = &agent->given;
    struct machine_needs needs = { given->flags & GUEST_HAS_IMAGE, given->doors.count, -1 };
    if (!needs.image || given->plan.mounts.count)
        needs.share_fd = mux_connect(agent->mux, STREAM_SHARE);
    if (machine_furnish(&needs, err) < 0)
        return -1;
    VECTOR_EACH (mount, &given->plan.mounts) {
        struct stat status;
        if (stat(mount->source, &status) < 0)
            return error_errno(err, "find the mount %s in the guest", mount->target);
        mount->device = status.st_dev;
        mount->inode = status.st_ino;
    }
    return 0;
}

static int open_inner(struct agent *agent, struct error *err)
{
    static const struct image disk = { .root = (char *)MACHINE_IMAGE };
    struct guest_plan *given = &agent->given;
    struct boundary_order order = { .id = given->id,
                                    .plan = &given->plan,
                                    .cancel_fd = -1,
                                    .umask = given->umask,
                                    .wants_workspace = given->flags & GUEST_WANTS_WORKSPACE,
                                    .is_prepared = given->flags & GUEST_IS_PREPARED,
                                    .image = given->flags & GUEST_HAS_IMAGE ? &disk : NULL };
    if (agent->in_vm && furnish_machine(agent, err) < 0)
        return -1;
    agent->inner = (agent->in_vm ? &native_boundary : &gvisor_inside)->open(&order, err);
    if (!agent->inner)
        return -1;
    if (agent->inner->facts.weaknesses.count)
        return error_set(err, "in the guest, %s", agent->inner->facts.weaknesses.items[0]);
    agent->inner->provisions = &given->provisions;
    VECTOR_EACH (door, &given->doors)
        *VECTOR_ADD(&agent->inner->doors) = *door;
    return 0;
}

static int start_job(struct agent *agent, struct error *err)
{
    struct guest_plan *given = &agent->given;
    struct boundary_streams streams;
    if (guest_plan_read(agent->control_fd, given, err) < 0 || open_inner(agent, err) < 0 ||
        open_streams(agent, &streams, err) < 0)
        return -1;
    struct boundary *inner = agent->inner;
    if (inner->kind->begin(inner, &streams, err) < 0 || inner->kind->build(inner, err) < 0 ||
        guest_plan_read_job(agent->control_fd, given, agent->in_vm ? &inner->feed : NULL, err) <
            0 ||
        inner->kind->start(inner, &given->command, &given->variables, err) < 0 ||
        relay_start(&agent->relay, agent->mux, inner, err) < 0) {
        inner->kind->stop(inner, err);
        return -1;
    }
    close_fd(&streams.fds[STDOUT_FILENO]);
    close_fd(&streams.fds[STDERR_FILENO]);
    if (streams.terminal)
        mux_open(agent->mux, (struct stream_opening){ .kind = STREAM_TERMINAL },
                 stream_ends_of(fcntl(inner->terminal_fd, F_DUPFD_CLOEXEC, 0)));
    VECTOR_EACH (mount, &inner->facts.mounts)
        report(agent, GUEST_SEES, mount->writable, mount->path);
    struct utsname system = { 0 };
    uname(&system);
    report(agent, GUEST_READY, inner->facts.landlock_version, system.release);
    agent->running = true;
    return 0;
}

/* The host hears of the end only when it has all of the output, unless it no longer listens. */
static void end_job(struct agent *agent, int kind, int value, bool ordered)
{
    struct error unused;
    if (!agent->running)
        return;
    agent->running = false;
    agent->inner->kind->stop(agent->inner, &unused);
    mux_open(agent->mux, (struct stream_opening){ .kind = STREAM_ENDING }, stream_ends_of(-1));
    /* gVisor's pty does not hang up when the last of the job has closed it. */
    if (!agent->in_vm)
        mux_drain(agent->mux, STREAM_TERMINAL);
    inbound_calls_finish(&agent->inbound);
    relay_finish(&agent->relay);
    while (!mux_await(agent->mux, OUTPUT_STREAMS, OUTPUT_PATIENCE_MS) && !ordered &&
           !is_readable(agent->control_fd))
        continue;
    report(agent, kind, value, "");
}

static void take_event(struct agent *agent)
{
    static const int kinds[] = {
        [BOUNDARY_LOST] = GUEST_LOST,         [BOUNDARY_EXITED] = GUEST_EXITED,
        [BOUNDARY_SIGNALED] = GUEST_SIGNALED, [BOUNDARY_NOT_STARTED] = GUEST_NOT_STARTED,
        [BOUNDARY_DEADLINE] = GUEST_DEADLINE,
    };
    struct boundary_event event = agent->inner->kind->read_event(agent->inner);
    if (event.kind != BOUNDARY_NONE)
        end_job(agent, kinds[event.kind], event.value, false);
}

/* A job can close its files to its own user, and a session must find their modes as they were. */
static int send_as_root(int folder_fd, const char *part, int stream_fd, struct error *err)
{
    setfsuid(0);
    int result = tree_send(folder_fd, part, stream_fd, err);
    setfsuid(JOB_UID);
    return result;
}

/* The host closes the stream once it has put all in place. */
static int send_workspace(const struct agent *agent, const char *part, struct error *err)
{
    AUTO_CLOSE int folder = agent->inner->kind->open_workspace(agent->inner, err);
    if (folder < 0)
        return -1;
    AUTO_CLOSE int stream = mux_connect(agent->mux, STREAM_WORKSPACE);
    int copy = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    int result = agent->in_vm ? send_as_root(folder, part, copy, err)
                              : tree_send_specials(folder, copy, err);
    if (result == 0)
        read_full(stream, &(char){ 0 }, 1);
    return result;
}

/* A workspace that breaks off ends the bridge, and so the job. */
static void freeze(struct agent *agent, const char *part)
{
    struct error err = { .text = "the job has ended" };
    bool frozen = agent->running && agent->inner->kind->freeze(agent->inner, part, &err) &&
                  (!agent->in_vm || send_workspace(agent, part, &err) == 0);
    agent->frozen = frozen;
    report(agent, GUEST_FROZEN, frozen, frozen ? "" : err.text);
}

static void add_door(struct agent *agent, const struct read_step *order)
{
    struct error err = { .text = "the job has ended" };
    struct boundary_door door;
    memcpy(&door, order->second, sizeof(door));
    bool opened = agent->running &&
                  (boundary_has_door(agent->inner, &door) ||
                   agent->inner->kind->add_door(agent->inner, &door, &err) == 0) &&
                  relay_watch_more(&agent->relay, &err) == 0;
    report(agent, GUEST_OPENED, opened, opened ? "" : err.text);
}

static int call_back(struct agent *agent, uint16_t port, struct error *err)
{
    if (agent->in_vm && machine_enter_network(native_network_fd(agent->inner), err) < 0)
        return -1;
    return inbound_calls_start(&agent->inbound, agent->mux, port, !agent->in_vm, err);
}

/* Carries out one order of the supervisor's. False if it was the last. */
static bool obey(struct agent *agent, const struct read_step *order)
{
    struct boundary *inner = agent->inner;
    struct termios settings;
    if (order->header.kind == GUEST_GO) {
        memcpy(&settings, order->second, sizeof(settings));
        tcsetattr(inner->terminal_fd, TCSANOW, &settings);
        inner->kind->resume(inner);
    } else if (order->header.kind == GUEST_RESIZE) {
        ioctl(inner->terminal_fd, TIOCSWINSZ, order->second);
        if (!agent->in_vm)
            kill(getpid(), SIGWINCH);
    } else if (order->header.kind == GUEST_SIGNAL && agent->running) {
        inner->kind->signal(inner, (int)order->header.number);
    } else if (order->header.kind == GUEST_DOOR) {
        add_door(agent, order);
    } else if (order->header.kind == GUEST_FREEZE) {
        freeze(agent, order->first);
    } else if (order->header.kind == GUEST_THAW && agent->running) {
        inner->kind->thaw(inner);
        agent->frozen = false;
    } else if (order->header.kind == GUEST_CLOCK && agent->running) {
        inner->kind->start_clock(inner);
    }
    return order->header.kind != GUEST_STOP;
}

static int sample(struct agent *agent, bool was_asked, struct error *err)
{
    if (agent->inner->kind->sample(agent->inner, err) < 0)
        return -1;
    if (agent->inner->usage.hit[LIMIT_MEMORY])
        end_job(agent, GUEST_SIGNALED, SIGKILL, false);
    report(agent, was_asked ? GUEST_SAMPLED : GUEST_USAGE, 0, "");
    return 0;
}

/* Samples are close together at first, when the host waits to hear that stdin is being read. */
static int watch_job(struct agent *agent, struct error *err)
{
    static struct read_step order;
    uint64_t began = clock_steady_ms(), next = began + 10;
    for (;;) {
        struct pollfd waits[] = { { agent->control_fd, POLLIN, 0 },
                                  { agent->inner->event_fd, POLLIN, 0 },
                                  { agent->relay.watch_fd, POLLIN, 0 },
                                  { agent->inbound.watch_fd, POLLIN, 0 } };
        uint64_t now = clock_steady_ms();
        poll(waits, agent->running ? ARRAY_LEN(waits) : 1,
             agent->running && !agent->frozen ? (int)(MAX(next, now) - now) : -1);
        if (waits[2].revents)
            relay_attend(&agent->relay);
        if (waits[3].revents)
            inbound_calls_attend(&agent->inbound);
        if (waits[1].revents)
            take_event(agent);
        /* A supervisor that has died may have left a process to keep the files. */
        if (waits[0].revents && !step_read(agent->control_fd, &order))
            order.header = (struct step_header){ .kind = GUEST_STOP, .flags = true };
        if (waits[0].revents && !obey(agent, &order))
            break;
        if (waits[0].revents && order.header.kind == GUEST_CALL_BACK && agent->running &&
            call_back(agent, (uint16_t)order.header.number, err) < 0)
            return -1;
        bool was_asked = waits[0].revents && order.header.kind == GUEST_SAMPLE;
        now = clock_steady_ms();
        if (!agent->running || (now < next && !was_asked))
            continue;
        if (sample(agent, was_asked, err) < 0)
            return -1;
        next = now + MIN(agent->in_vm ? VM_SAMPLE_MS : agent->inner->sample_every_ms,
                         10 + (now - began) / 10);
    }
    end_job(agent, GUEST_USAGE, 0, true);
    return order.header.flags ? send_workspace(agent, "", err) : 0;
}

static size_t admit_on_gvisor(void *context, const struct stream_opening *opening, const char *data,
                              size_t size)
{
    (void)context;
    return opening->kind == STREAM_TERMINAL ? inside_take_keys(data, size) : size;
}

static int open_channel(struct agent *agent, struct error *err)
{
    struct rlimit files;
    struct mux_hooks hooks = { .admit = agent->in_vm ? NULL : admit_on_gvisor };
    sigset_t taken_by_descriptor = inside_signals();
    sigprocmask(SIG_BLOCK, &taken_by_descriptor, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < GUEST_OPEN_FILES)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ GUEST_OPEN_FILES, GUEST_OPEN_FILES });
    int channel = agent->in_vm ? machine_boot(err) : STDIN_FILENO;
    if (channel < 0)
        return -1;
    if (!(agent->mux = mux_new(stream_ends_of(channel), hooks)) ||
        (agent->control_fd = mux_connect(agent->mux, STREAM_CONTROL)) < 0 ||
        !thread_start(carry_channel, agent, 256 << 10))
        return error_errno(err, "open the channel in the guest");
    return 0;
}

int agent_main(int argc, char **argv)
{
    static struct agent agent = { .stdin_fd = -1, .inbound = { NULL, -1, -1 } };
    struct error err;
    if (getpid() != 1)
        return 2;
    agent.in_vm = argc != 2 || strcmp(argv[1], "gvisor") != 0;
    if (open_channel(&agent, &err) < 0) {
        dprintf(STDERR_FILENO, "%s\n", err.text);
        leave(&agent);
    }
    bool failed = start_job(&agent, &err) < 0 || watch_job(&agent, &err) < 0;
    if (failed)
        report(&agent, GUEST_FAILED, err.number, err.text);
    shutdown(agent.control_fd, SHUT_WR);
    mux_await(agent.mux, 1U << STREAM_CONTROL | 1U << STREAM_WORKSPACE, -1);
    if (failed)
        leave(&agent);
    mux_open(agent.mux, (struct stream_opening){ .kind = STREAM_FAREWELL }, stream_ends_of(-1));
    for (;;)
        pause();
}
