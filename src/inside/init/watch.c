/* Init while the job runs. The job shares its user and can make its calls fail; on any failure
 * init leaves, which ends the job. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "inside/init/init.h"
#include "inside/leftovers.h"

#define AWAIT_KILL_MS 500

/* RLIMIT_NPROC keeps no count of refusals. While the command is still a zombie, one more fork
 * shows whether the job ended at the limit. */
static bool is_at_process_limit(const struct init *init)
{
    if (init->rlimits[RLIMIT_NPROC] <= 2)
        return false;
    pid_t probe = fork();
    if (probe == 0)
        _exit(0);
    return probe < 0 && errno == EAGAIN;
}

/* Reaps orphans, and fills in `ended` once the command itself has ended. False on a failure. */
static bool reap(const struct init *init, pid_t job, struct report *ended)
{
    for (int round = 0; round < 64; round++) {
        siginfo_t child = { 0 };
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
            return ended->kind;
        if (!child.si_pid)
            return true;
        bool is_job = child.si_pid == job && !ended->kind,
             is_at_limit = is_job && is_at_process_limit(init);
        int status;
        if (waitpid(child.si_pid, &status, __WALL) < 0)
            return false;
        /* A child that asked to be traced stops instead of ending. */
        if (is_job && !WIFSTOPPED(status)) {
            *ended =
                (struct report){ REPORT_ENDED, status, is_at_limit ? ENDED_AT_PROCESS_LIMIT : 0 };
            return true;
        }
    }
    /* A stream of orphans must not keep init from its deadline. This brings it back for the rest.
     */
    return kill(getpid(), SIGCHLD) == 0;
}

/* A dying supervisor's sockets close before the kernel kills init and the helpers together. If the
 * job ended in between, a helper would pass a connection that was cut off on as a finished one. */
static void await_kill(const struct init *init)
{
    if (!init->engine_lingers)
        poll(NULL, 0, AWAIT_KILL_MS);
}

static bool obey(const struct init *init, pid_t job, uint64_t deadline_ms, uint64_t *end)
{
    struct order order;
    if (message_receive(INIT_CONTROL_FD, &order, sizeof(order), NULL) != sizeof(order)) {
        await_kill(init);
        return false;
    }
    if (order.kind == ORDER_SIGNAL || order.kind == ORDER_SIGNAL_ALL)
        kill(order.kind == ORDER_SIGNAL ? -job : -1, order.value);
    if (order.kind == ORDER_CLOCK)
        *end = MIN(*end, clock_steady_ms() + deadline_ms);
    return true;
}

void watch_job(const struct init *init, pid_t job, int children_fd, const struct step *start)
{
    struct pollfd waits[] = { { INIT_CONTROL_FD, POLLIN, 0 },
                              { children_fd, POLLIN, 0 },
                              { init->questions_fd, POLLIN, 0 } };
    struct leftovers leftovers = { start->second };
    struct report ended = { 0 };
    uint64_t deadline_ms = start->header.number;
    uint64_t now = clock_steady_ms(), end = start->header.flags ? UINT64_MAX : now + deadline_ms;
    for (; now < end; now = clock_steady_ms()) {
        struct signalfd_siginfo info;
        if (poll(waits, ARRAY_LEN(waits),
                 (int)MIN(end - now, ended.kind ? LEFTOVERS_LOOK_MS : INT_MAX)) < 0 ||
            (waits[0].revents && !obey(init, job, deadline_ms, &end)) ||
            (waits[2].revents && !answer_call(init)) ||
            (waits[1].revents &&
             (read(children_fd, &info, sizeof(info)) < 0 || !reap(init, job, &ended))))
            return;
        if (ended.kind && !leftovers_are_busy(&leftovers)) {
            ended.bits |= leftovers.are_cut ? ENDED_WITH_A_WRITER : 0;
            init_report(ended, NULL);
            return;
        }
    }
    init_report((struct report){ .kind = REPORT_DEADLINE }, NULL);
}
