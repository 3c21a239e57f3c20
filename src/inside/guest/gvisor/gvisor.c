#include "inside/guest/gvisor/gvisor.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "inside/leftovers.h"
#include "supervisor/limits/signal_freeze.h"

/* Not the job's user, so that the job can neither signal nor trace the agent. */
#define AGENT_UID 1
#define SAMPLE_MS 100
/* A session's command must be caught before the outer sandbox's limit ends the whole session. */
#define SAMPLE_COMMANDS_MS 20

struct inside {
    struct boundary boundary;
    struct boundary_streams streams;
    pid_t job;
    int status_fd;
    struct signal_freeze freeze;
    struct sysinfo idle; /* before the job */
    uint64_t idle_held;  /* the same, by inside_memory_held() */
};

static struct inside *inside_of(const struct boundary *boundary)
{
    return (struct inside *)boundary;
}

sigset_t inside_signals(void)
{
    /* The last two would stop the agent, if a job joined its group and used the terminal. */
    static const int taken[] = { SIGCHLD, SIGALRM,  SIGINT,  SIGQUIT,
                                 SIGTSTP, SIGWINCH, SIGTTIN, SIGTTOU };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_LEN(taken); i++)
        sigaddset(&signals, taken[i]);
    return signals;
}

static struct boundary *inside_open(const struct boundary_order *order, struct error *err)
{
    static struct inside inside;
    sigset_t signals = inside_signals();
    inside.boundary = (struct boundary){ .kind = &gvisor_inside,
                                         .order = *order,
                                         .feed = { .fd = -1, .cancel_fd = -1 },
                                         .event_fd = signalfd(-1, &signals, SFD_CLOEXEC),
                                         .terminal_fd = -1 };
    if (inside.boundary.event_fd >= 0)
        return &inside.boundary;
    error_errno(err, "watch the job");
    return NULL;
}

static int inside_begin(struct boundary *boundary, const struct boundary_streams *streams,
                        struct error *err)
{
    struct boundary_streams *own = &inside_of(boundary)->streams;
    *own = *streams;
    return own->terminal ? inside_open_terminal(boundary, own, err) : 0;
}

static int inside_build(struct boundary *boundary, struct error *err)
{
    static const char *const unwanted[] = { "/dev/fuse", "/dev/net/tun", "/dev/net" };
    for (size_t i = 0; i < ARRAY_LEN(unwanted); i++)
        if (remove(unwanted[i]) < 0 && errno != ENOENT)
            return error_errno(err, "take %s from the job", unwanted[i]);
    /* The job would own this folder, and what it wrote there would not count toward its disk limit.
     */
    if (chown("/dev", AGENT_UID, AGENT_UID) < 0)
        return error_errno(err, "take /dev from the job");
    if (mount("none", ENGINE_FOLDER, "tmpfs", MS_RDONLY, "mode=0555") < 0)
        return error_errno(err, "hide " ENGINE_FOLDER " from the job");
    return inside_open_network(boundary, err);
}

/* libc changes the user of every thread. This one keeps what it needs to end the job, to see what
 * that has open and to read what it has left, and to open a door for a later grant. */
static int step_aside(struct error *err)
{
    uint32_t kept = CAP_TO_MASK(CAP_KILL) | CAP_TO_MASK(CAP_SYS_PTRACE) |
                    CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_NET_ADMIN) |
                    CAP_TO_MASK(CAP_NET_RAW) | CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[2] = { { .effective = kept, .permitted = kept } };
    if (prctl(PR_SET_KEEPCAPS, 1UL, 0UL, 0UL, 0UL) < 0 ||
        setresuid(AGENT_UID, AGENT_UID, AGENT_UID) < 0 || syscall(SYS_capset, &header, sets) < 0)
        return error_errno(err, "put the guest's init out of the job's reach");
    return 0;
}

static void inside_resume(struct boundary *boundary)
{
    write_all(inside_of(boundary)->status_fd, "", 1);
}

static void inside_start_clock(struct boundary *boundary)
{
    uint64_t deadline = boundary->order.plan->limits.of[LIMIT_TIMEOUT] + DEADLINE_MARGIN_MS;
    struct timeval left = { (time_t)(deadline / 1000), (suseconds_t)(deadline % 1000 * 1000) };
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = left }, NULL);
}

static int inside_start(struct boundary *boundary, const struct strings *command,
                        const struct strings *variables, struct error *err)
{
    struct inside *inside = inside_of(boundary);
    int pair[2];
    sysinfo(&inside->idle);
    if (inside_memory_held(&inside->idle_held, err) < 0)
        return -1;
    umask(boundary->order.umask);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 || (inside->job = fork()) < 0)
        return error_errno(err, "start the command");
    if (inside->job == 0)
        inside_become_job(&(struct inside_job){ boundary->order.plan, inside->streams, command,
                                                variables, pair[1] });
    close(pair[1]);
    inside->status_fd = pair[0];
    if (read_full(inside->status_fd, err, sizeof(*err)) != sizeof(*err))
        return error_set(err, "the job's first process died while it was confined");
    if (*err->text || step_aside(err) < 0) {
        /* This ends the job's first process, which this one may no longer be able to kill. */
        close_fd(&inside->status_fd);
        return -1;
    }
    if (!boundary->order.is_prepared)
        inside_start_clock(boundary);
    if (!inside->streams.terminal)
        inside_resume(boundary);
    return 0;
}

static uint64_t memory_in_use(const struct sysinfo *system)
{
    return (uint64_t)(system->totalram - system->freeram) * system->mem_unit;
}

/* The outer sandbox's limit is the hard one, but it has room for gVisor itself. */
static int hold_to_memory_limit(struct inside *inside, uint64_t files, struct error *err)
{
    const struct plan *plan = inside->boundary.order.plan;
    struct boundary_usage *usage = &inside->boundary.usage;
    for (uint64_t held; !usage->hit[LIMIT_MEMORY];) {
        if (inside_memory_held(&held, err) < 0)
            return -1;
        uint64_t memory = held - MIN(held, inside->idle_held) + files;
        usage->peak_memory = MAX(usage->peak_memory, memory);
        if (memory <= plan->limits.of[LIMIT_MEMORY])
            break;
        if (plan->for_session && inside_kill_largest(inside->job))
            usage->memory_kills++;
        else
            usage->hit[LIMIT_MEMORY] = true;
    }
    return 0;
}

/* sysinfo() is quick, but counts pages for a while after they are freed, and stops counting at the
 * limit. */
static int inside_sample(struct boundary *boundary, struct error *err)
{
    const struct sysinfo *idle = &inside_of(boundary)->idle;
    const uint64_t *limits = boundary->order.plan->limits.of;
    struct boundary_usage *usage = &boundary->usage;
    struct sysinfo now;
    struct statfs files = { 0 };
    if (sysinfo(&now) < 0 ||
        (boundary->order.plan->scratch != SCRATCH_DISK && statfs("/tmp", &files) < 0))
        return error_errno(err, "measure the job");
    uint64_t stored = (files.f_blocks - files.f_bfree) * (uint64_t)files.f_bsize;
    uint64_t memory = memory_in_use(&now) + stored;
    uint64_t tasks = (uint64_t)(MAX(now.procs, idle->procs) - idle->procs);
    usage->hit[LIMIT_PIDS] |= tasks > 1 && tasks >= limits[LIMIT_PIDS];
    bool has_commands = boundary->order.plan->for_session && tasks > 1;
    boundary->sample_every_ms = has_commands ? SAMPLE_COMMANDS_MS : SAMPLE_MS;
    if (memory >= limits[LIMIT_MEMORY] || !now.freeram)
        return hold_to_memory_limit(inside_of(boundary), stored, err);
    usage->peak_memory = MAX(usage->peak_memory, memory - MIN(memory, memory_in_use(idle)));
    return 0;
}

static struct boundary_event inside_read_event(struct boundary *boundary)
{
    const struct inside *inside = inside_of(boundary);
    struct signalfd_siginfo info = { 0 };
    struct error unused;
    int status = 0, failure = 0;
    pid_t pid;
    if (read(boundary->event_fd, &info, sizeof(info)) > 0 && info.ssi_signo == SIGALRM)
        return (struct boundary_event){ BOUNDARY_DEADLINE, 0 };
    if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGTTIN && info.ssi_signo != SIGTTOU)
        inside_signal_foreground((int)info.ssi_signo, inside->job);
    inside_sample(boundary, &unused);
    do
        pid = waitpid(-1, &status, WNOHANG | __WALL);
    while (pid > 0 && (pid != inside->job || WIFSTOPPED(status)));
    if (pid <= 0)
        return (struct boundary_event){ BOUNDARY_NONE, 0 };
    if (recv(inside->status_fd, &failure, sizeof(failure), MSG_DONTWAIT) == sizeof(failure))
        return (struct boundary_event){ BOUNDARY_NOT_STARTED, failure };
    struct leftovers leftovers = { boundary_awaits_writers(boundary)
                                       ? plan_workspace(boundary->order.plan)
                                       : "" };
    while (leftovers_are_busy(&leftovers))
        sleep_ms(LEFTOVERS_LOOK_MS);
    boundary->usage.cut_a_writer = leftovers.are_cut;
    if (WIFSIGNALED(status))
        return (struct boundary_event){ BOUNDARY_SIGNALED, WTERMSIG(status) };
    return (struct boundary_event){ BOUNDARY_EXITED, WEXITSTATUS(status) };
}

static void inside_signal(struct boundary *boundary, int signal)
{
    kill(-inside_of(boundary)->job, signal);
}

static void send_signal(void *context, pid_t pid, int signal)
{
    (void)context;
    kill(pid, signal);
}

static const char *inside_freeze(struct boundary *boundary, const char *path, struct error *err)
{
    (void)path;
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct signal_freeze *freeze = &inside_of(boundary)->freeze;
    *freeze = (struct signal_freeze){ proc, send_signal };
    return freeze_by_signal(freeze, err) < 0 ? NULL : "signal";
}

static void inside_thaw(struct boundary *boundary)
{
    thaw_by_signal(&inside_of(boundary)->freeze);
}

/* Repeated, because a process may fork while the others are being killed. */
static bool inside_stop(struct boundary *boundary, struct error *reason)
{
    (void)boundary;
    (void)reason;
    do
        kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR);
    return true;
}

static int inside_open_workspace(struct boundary *boundary, struct error *err)
{
    int fd = open(plan_workspace(boundary->order.plan), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open the job's workspace") : fd;
}

const struct boundary_kind gvisor_inside = {
    .name = "gvisor",
    .open = inside_open,
    .begin = inside_begin,
    .build = inside_build,
    .start_clock = inside_start_clock,
    .start = inside_start,
    .resume = inside_resume,
    .read_event = inside_read_event,
    .sample = inside_sample,
    .signal = inside_signal,
    .add_door = inside_add_door,
    .freeze = inside_freeze,
    .thaw = inside_thaw,
    .stop = inside_stop,
    .open_workspace = inside_open_workspace,
};
