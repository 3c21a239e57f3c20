#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "host/cpu_wait.h"
#include "job/steps.h"

/* The broker's reports are read in batches: waking for each would slow short connections. */
#define EGRESS_PAUSE_MS 3
#define OWN_WAITS (3 + CONSOLE_WAITS)

struct watch {
    struct job *job;
    uint64_t timeout_at, sample_at, grace_ends_at, egress_at;
    int forwarded; /* the signal that the job was sent, or 0 */
    bool over;
};

void job_signals(sigset_t *signals)
{
    static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGNAL_KILL_JOB };
    sigemptyset(signals);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        /* What nohup or a shell's & has set to be ignored stays so. */
        struct sigaction action;
        if (numbers[i] == SIGNAL_KILL_JOB ||
            (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(signals, numbers[i]);
    }
}

/* SIGTSTP is blocked too: a stopped supervisor would enforce nothing. */
int job_open_signals(struct error *err)
{
    sigset_t watched, blocked;
    job_signals(&watched);
    blocked = watched;
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    int fd = sigprocmask(SIG_BLOCK, &blocked, NULL) < 0 ? -1 : signalfd(-1, &watched, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "watch for signals") : fd;
}

static int take_signal(struct job *job)
{
    struct signalfd_siginfo info;
    int fd = job->order.signal_fd;
    if (!is_readable(fd) || read(fd, &info, sizeof(info)) != sizeof(info))
        return 0;
    return job->interrupted_by = (int)info.ssi_signo;
}

static void set_killed(struct job *job, int signal)
{
    job->outcome.status = OUTCOME_KILLED;
    job->outcome.signal = signal == SIGNAL_KILL_JOB ? SIGKILL : signal;
    if (signal == SIGNAL_KILL_JOB)
        error_set(&job->outcome.reason, "the job was ended by cordon kill");
    else
        error_set(&job->outcome.reason, "stopped the job on SIG%s", sigabbrev_np(signal));
}

bool job_take_interruption(struct job *job)
{
    int signal = take_signal(job);
    if (signal)
        set_killed(job, signal);
    return signal != 0;
}

static void stop_at(struct watch *watch, enum limit limit)
{
    watch->job->hit[limit] = true;
    watch->job->outcome.status = OUTCOME_LIMIT;
    watch->job->outcome.limit = limit;
    watch->over = true;
}

/* The job gets the caller's first signal, and a moment to act on it. */
static void on_signal(struct watch *watch)
{
    struct boundary *boundary = watch->job->boundary;
    int signal = take_signal(watch->job);
    if (signal == SIGNAL_KILL_JOB || (signal && watch->forwarded)) {
        set_killed(watch->job, signal);
        watch->over = true;
    } else if (signal) {
        boundary->kind->signal(boundary, signal);
        watch->forwarded = signal;
        watch->grace_ends_at = clock_steady_ms() + GRACE_MS;
    }
}

static void on_event(struct watch *watch)
{
    struct outcome *outcome = &watch->job->outcome;
    struct boundary_event event = watch->job->boundary->kind->read_event(watch->job->boundary);
    if (event.kind == EVENT_NONE)
        return;
    watch->over = true;
    if (event.kind == EVENT_EXITED) {
        outcome->status = OUTCOME_EXITED;
        outcome->exit_code = event.value;
    } else if (event.kind == EVENT_SIGNALED) {
        outcome->status = OUTCOME_SIGNALED;
        outcome->signal = event.value;
    } else if (event.kind == EVENT_DEADLINE) {
        stop_at(watch, LIMIT_TIMEOUT);
    } else if (event.kind == EVENT_NOT_STARTED) {
        outcome_set_not_started(outcome, watch->job->order.command->items[0], event.value);
    } else {
        outcome->status = OUTCOME_KILLED;
        outcome->signal = SIGKILL;
        error_set(&outcome->reason, "the job was killed from outside; look for a memory cap on the "
                                    "caller, or a machine short of memory");
    }
}

/* CPU time that lasts until the timeout at full speed, as the default does, would run out within a
 * moment of it, and chance would choose which of the two a busy job is said to have met. */
static bool is_out_of_cpu_time(const struct job *job)
{
    const uint64_t *limits = job->order.plan->limits.of;
    bool is_pinned = strcmp(job->boundary->facts.enforced_by[LIMIT_CPUS], "affinity") == 0;
    uint64_t millicpus = is_pinned ? roundup(limits[LIMIT_CPUS], 1000) : limits[LIMIT_CPUS];
    return job->boundary->usage.cpu_ms >= limits[LIMIT_CPU_TIME] &&
           limits[LIMIT_CPU_TIME] < limits[LIMIT_TIMEOUT] * millicpus / 1000;
}

/* A job that cannot be measured does not go on. A slow sample is taken less often. */
static void sample(struct watch *watch, uint64_t now)
{
    struct job *job = watch->job;
    struct boundary *boundary = job->boundary;
    if (boundary->kind->sample(boundary, &job->outcome.reason) < 0)
        watch->over = true;
    else if (boundary->usage.hit[LIMIT_MEMORY])
        stop_at(watch, LIMIT_MEMORY);
    else if (is_out_of_cpu_time(job))
        stop_at(watch, LIMIT_CPU_TIME);
    uint64_t after = clock_steady_ms();
    watch->sample_at = after + MAX(boundary->sample_every_ms, MIN(2 * (after - now), 500));
    console_resize(&job->console);
    job_heed_pause(job);
}

static void check_clocks(struct watch *watch)
{
    uint64_t now = clock_steady_ms();
    if (watch->job->console.over_limit) {
        stop_at(watch, LIMIT_OUTPUT);
    } else if (now >= watch->timeout_at) {
        if (watch->job->order.cpus_are_busy)
            watch->job->cpu_wait_ms = descendants_cpu_wait_ms();
        stop_at(watch, LIMIT_TIMEOUT);
    } else if (watch->forwarded && now >= watch->grace_ends_at) {
        set_killed(watch->job, watch->forwarded);
        watch->over = true;
    } else if (now >= watch->sample_at) {
        sample(watch, now);
    }
}

static void take_turn(struct watch *watch, struct pollfd *waits)
{
    struct job *job = watch->job;
    struct attendant *attendant = job->order.attendant;
    uint64_t now = clock_steady_ms(), next = MIN(watch->timeout_at, watch->sample_at);
    bool hears_egress = now >= watch->egress_at;
    waits[0] = (struct pollfd){ job->boundary->event_fd, POLLIN, 0 };
    waits[1] = (struct pollfd){ job->order.signal_fd, POLLIN, 0 };
    waits[2] = (struct pollfd){ hears_egress ? job->egress.watch_fd : -1, POLLIN, 0 };
    console_waits(&job->console, waits + 3);
    next = hears_egress ? next : MIN(next, watch->egress_at);
    size_t more = attendant ? attendant->list_waits(attendant, waits + OWN_WAITS, &next) : 0;
    if (poll(waits, OWN_WAITS + more, next > now ? (int)(next - now) : 0) < 0 && errno != EINTR) {
        error_errno(&job->outcome.reason, "watch the job");
        watch->over = true;
        return;
    }
    console_move(&job->console, waits + 3);
    if (waits[2].revents) {
        egress_attend(&job->egress);
        watch->egress_at = clock_steady_ms() + EGRESS_PAUSE_MS;
    }
    if (waits[0].revents || job->boundary->has_event)
        on_event(watch);
    if (waits[1].revents && !watch->over)
        on_signal(watch);
    if (attendant && !watch->over)
        watch->over = !attendant->attend(attendant, waits + OWN_WAITS, more);
    if (!watch->over)
        check_clocks(watch);
}

void job_supervise(struct job *job)
{
    uint64_t began = clock_steady_ms();
    struct watch watch = { .job = job,
                           .timeout_at = began + job->order.plan->limits.of[LIMIT_TIMEOUT],
                           .sample_at = began + job->boundary->sample_every_ms };
    size_t more = job->order.attendant ? job->order.attendant->most_waits : 0;
    AUTO_FREE struct pollfd *waits = xcalloc(OWN_WAITS + more, sizeof(*waits));
    /* Its set-up may have taken long. */
    if (job->egress.rules.all.count)
        job_heed_pause(job);
    while (!watch.over)
        take_turn(&watch, waits);
    job->wall_ms = clock_steady_ms() - began;
}
