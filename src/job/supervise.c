#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "job/steps.h"

/* How long a job may take to end by itself after its caller's signal. */
#define GRACE_MS 2000
/* The broker's reports are read in batches: waking for each would slow short connections. */
#define EGRESS_PAUSE_MS 3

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
        outcome->exit_code = event.value == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        errno = event.value;
        error_errno(&outcome->reason, "run %s", watch->job->order.command->items[0]);
        error_advise(&outcome->reason, "%s",
                     event.value == ENOENT
                         ? "it or its interpreter is not in the sandbox: bring it "
                           "with --in or --mount"
                         : "make it executable, or run it through its interpreter");
    } else {
        outcome->status = OUTCOME_KILLED;
        outcome->signal = SIGKILL;
        error_set(&outcome->reason, "the job was killed from outside; look for a memory cap on the "
                                    "caller, or a machine short of memory");
    }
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
    else if (boundary->usage.cpu_ms >= job->order.plan->limits.of[LIMIT_CPU_TIME])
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
        stop_at(watch, LIMIT_TIMEOUT);
    } else if (watch->forwarded && now >= watch->grace_ends_at) {
        set_killed(watch->job, watch->forwarded);
        watch->over = true;
    } else if (now >= watch->sample_at) {
        sample(watch, now);
    }
}

void job_supervise(struct job *job)
{
    uint64_t began = clock_steady_ms();
    struct watch watch = { .job = job,
                           .timeout_at = began + job->order.plan->limits.of[LIMIT_TIMEOUT],
                           .sample_at = began + job->boundary->sample_every_ms };
    /* Its set-up may have taken long. */
    if (job->egress.rules.all.count)
        job_heed_pause(job);
    while (!watch.over) {
        struct pollfd waits[3 + CONSOLE_WAITS] = { { job->boundary->event_fd, POLLIN, 0 },
                                                   { job->order.signal_fd, POLLIN, 0 },
                                                   { job->egress.watch_fd, POLLIN, 0 } };
        console_waits(&job->console, waits + 3);
        uint64_t now = clock_steady_ms(), next = MIN(watch.timeout_at, watch.sample_at);
        if (now < watch.egress_at) {
            waits[2].fd = -1;
            next = MIN(next, watch.egress_at);
        }
        if (poll(waits, ARRAY_LEN(waits), next > now ? (int)(next - now) : 0) < 0 &&
            errno != EINTR) {
            error_errno(&job->outcome.reason, "watch the job");
            break;
        }
        console_move(&job->console, waits + 3);
        if (waits[2].revents) {
            egress_attend(&job->egress);
            watch.egress_at = clock_steady_ms() + EGRESS_PAUSE_MS;
        }
        if (waits[0].revents)
            on_event(&watch);
        if (waits[1].revents && !watch.over)
            on_signal(&watch);
        if (!watch.over)
            check_clocks(&watch);
    }
    job->wall_ms = clock_steady_ms() - began;
}
