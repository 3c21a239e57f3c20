/* The supervisor's one loop: it carries the streams and enforces the limits while a job runs. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/cpu_wait.h"
#include "supervisor/job/deadline.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

/* The broker's reports are read in batches: waking for each would slow short connections. */
#define EGRESS_PAUSE_MS 3
/* A server holds hundreds of idle sandboxes, whose samples would fill a CPU. */
#define QUIET_SAMPLE_MS 1000
#define OWN_WAITS (4 + CONSOLE_WAITS)

struct watch {
    struct job *job;
    struct deadline deadline;
    uint64_t sample_at, egress_at;
    uint64_t sampled_serial; /* of the session's latest command */
    bool over;
};

static int take_signal(struct job *job)
{
    int signal = signals_take(job->options.signal_fd);
    if (signal)
        job->interrupted_by = signal;
    return signal;
}

static void set_killed(struct job *job, int signal)
{
    if (signal == SIGNAL_KILL_JOB)
        outcome_set_killed(&job->outcome, SIGKILL, "the job was ended by cordon kill");
    else
        outcome_set_killed(&job->outcome, signal, "stopped the job on SIG%s", sigabbrev_np(signal));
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

static void on_signal(struct watch *watch)
{
    struct boundary *boundary = watch->job->boundary;
    int signal = take_signal(watch->job);
    if (signal && deadline_forwards(&watch->deadline, signal)) {
        boundary->kind->signal(boundary, signal);
    } else if (signal) {
        set_killed(watch->job, signal);
        watch->over = true;
    }
}

static void on_event(struct watch *watch)
{
    struct outcome *outcome = &watch->job->outcome;
    struct boundary_event event = watch->job->boundary->kind->read_event(watch->job->boundary);
    if (event.kind == BOUNDARY_NONE)
        return;
    watch->over = true;
    if (event.kind == BOUNDARY_EXITED) {
        outcome->status = OUTCOME_EXITED;
        outcome->exit_code = event.value;
    } else if (event.kind == BOUNDARY_SIGNALED) {
        outcome->status = OUTCOME_SIGNALED;
        outcome->signal = event.value;
    } else if (event.kind == BOUNDARY_DEADLINE) {
        stop_at(watch, LIMIT_TIMEOUT);
    } else if (event.kind == BOUNDARY_NOT_STARTED) {
        outcome_set_not_started(outcome, watch->job->options.only_command->words->items[0],
                                event.value);
    } else {
        outcome_set_killed(outcome, SIGKILL,
                           "the job was killed from outside; look for a memory cap on the "
                           "caller, or a machine short of memory");
    }
}

/* CPU time that lasts until the timeout at full speed, as the default does, would run out within a
 * moment of it, and chance would choose which of the two a busy job is said to have met. */
static bool is_out_of_cpu_time(const struct job *job)
{
    const uint64_t *limits = job->options.plan->limits.of;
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
    bool is_watched = job->options.plan->scratch == SCRATCH_DISK;
    if (boundary->kind->sample(boundary, &job->outcome.reason) < 0)
        watch->over = true;
    else if (boundary->usage.hit[LIMIT_MEMORY])
        stop_at(watch, LIMIT_MEMORY);
    else if (is_watched && (boundary->usage.hit[LIMIT_DISK] || boundary->usage.hit[LIMIT_INODES]))
        stop_at(watch, boundary->usage.hit[LIMIT_DISK] ? LIMIT_DISK : LIMIT_INODES);
    else if (is_out_of_cpu_time(job))
        stop_at(watch, LIMIT_CPU_TIME);
    uint64_t after = clock_steady_ms();
    bool may_rest = job->options.plan->for_server && boundary->usage.is_quiet;
    watch->sample_at =
        after +
        (may_rest ? QUIET_SAMPLE_MS : MAX(boundary->sample_every_ms, MIN(2 * (after - now), 500)));
    console_resize(&job->console);
    job_heed_pause(job);
    if (watch->over)
        return;
    if (after - watch->deadline.began_ms >= HOLDER_AFTER_MS &&
        !(job->session && fetch_freezes(job->session)))
        job_start_holder(job);
    job_refresh_if_due(job, after);
    job_heed_owner(job);
    job_offer_grants(job);
}

static void check_clocks(struct watch *watch)
{
    uint64_t now = clock_steady_ms();
    enum deadline_state state = deadline_check(&watch->deadline, now);
    const struct session *session = watch->job->session;
    if (session && session->serial != watch->sampled_serial) {
        watch->sampled_serial = session->serial;
        watch->sample_at = MIN(watch->sample_at, now + watch->job->boundary->sample_every_ms);
    }
    if (watch->job->console.over_limit) {
        stop_at(watch, LIMIT_OUTPUT);
    } else if (state == DEADLINE_TIMED_OUT) {
        if (watch->job->options.cpus_are_busy)
            watch->job->cpu_wait_ms = descendants_cpu_waits().longest_ms;
        stop_at(watch, LIMIT_TIMEOUT);
    } else if (state == DEADLINE_GRACE_OVER) {
        set_killed(watch->job, watch->deadline.signal);
        watch->over = true;
    } else if (now >= watch->sample_at) {
        sample(watch, now);
    }
}

static void start_clocks(struct watch *watch)
{
    watch->deadline = deadline_start(watch->job->options.plan->limits.of[LIMIT_TIMEOUT]);
    watch->sample_at = watch->deadline.began_ms + watch->job->boundary->sample_every_ms;
    watch->job->refresh_at = watch->deadline.began_ms + REFRESH_EVERY_MS;
}

/* A prepared session is frozen once it has loaded what it should. */
static bool awaits_job(const struct job *job)
{
    return job->options.is_prepared && job->session && job->session->paused_at;
}

static void take_turn(struct watch *watch, struct pollfd *waits)
{
    struct job *job = watch->job;
    bool was_prepared = job->options.is_prepared;
    uint64_t now = clock_steady_ms(), next = MIN(deadline_next(&watch->deadline), watch->sample_at);
    bool hears_egress = now >= watch->egress_at;
    waits[0] = (struct pollfd){ job->boundary->event_fd, POLLIN, 0 };
    waits[1] = (struct pollfd){ job->options.signal_fd, POLLIN, 0 };
    waits[2] = (struct pollfd){ hears_egress ? job->egress.watch_fd : -1, POLLIN, 0 };
    waits[3] = (struct pollfd){ job->publisher.watch_fd, POLLIN, 0 };
    console_waits(&job->console, waits + 4);
    next = hears_egress ? next : MIN(next, watch->egress_at);
    size_t more = job->session ? session_waits(job->session, waits + OWN_WAITS, &next) : 0;
    int wait_ms = awaits_job(job) && hears_egress ? -1 : next > now ? (int)(next - now) : 0;
    if (poll(waits, OWN_WAITS + more, wait_ms) < 0 && errno != EINTR) {
        error_errno(&job->outcome.reason, "watch the job");
        watch->over = true;
        return;
    }
    console_move(&job->console, waits + 4);
    if (waits[2].revents) {
        egress_attend(&job->egress);
        watch->egress_at = clock_steady_ms() + EGRESS_PAUSE_MS;
    }
    if (waits[3].revents)
        publish_attend(&job->publisher, &job->inbound, job->boundary);
    if (waits[3].revents && job->session)
        job->session->active_at = clock_steady_ms();
    if (waits[0].revents || job->boundary->has_event)
        on_event(watch);
    if (waits[1].revents && !watch->over)
        on_signal(watch);
    if (job->session && !watch->over)
        watch->over = !session_attend(job->session, waits + OWN_WAITS, more);
    if (was_prepared && !job->options.is_prepared)
        start_clocks(watch);
    if (!watch->over && !awaits_job(job))
        check_clocks(watch);
}

void job_supervise(struct job *job)
{
    struct watch watch = { job };
    size_t more = job->session ? SESSION_MOST_WAITS : 0;
    start_clocks(&watch);
    AUTO_FREE struct pollfd *waits = xcalloc(OWN_WAITS + more, sizeof(*waits));
    if (job->boundary->facts.engine.description)
        job_start_holder(job);
    /* A pause may have begun while the job was being set up. */
    if (job->egress.rules.all.count || job->publisher.listeners.count)
        job_heed_pause(job);
    while (!watch.over)
        take_turn(&watch, waits);
    job->wall_ms = clock_steady_ms() - watch.deadline.began_ms;
}
