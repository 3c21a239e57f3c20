#include "front/common/worker.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/signals.h"
#include "base/fd.h"
#include "base/secrets/helper.h"
#include "base/spawn.h"

int worker_start(struct worker *worker, int (*work)(void *context, int socket), void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(ours);
        bool is_tied = prctl(PR_SET_PDEATHSIG, (unsigned long)SIGNAL_KILL_JOB, 0UL, 0UL, 0UL) == 0;
        int status = is_tied && getppid() == parent ? work(context, theirs) : 1;
        scan_helper_stop();
        _exit(status);
    }
    if (pid > 0 && (worker->pidfd = process_open(pid)) >= 0) {
        worker->socket = take_fd(&ours);
        return 0;
    }
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    return -1;
}

void worker_cancel(const struct worker *worker)
{
    if (worker->socket >= 0 && shutdown(worker->socket, SHUT_WR) == 0)
        process_signal(worker->pidfd, SIGNAL_KILL_JOB);
}

int worker_end(struct worker *worker)
{
    AUTO_CLOSE int pidfd = take_fd(&worker->pidfd);
    close_fd(&worker->socket);
    return process_wait(pidfd, -1);
}
