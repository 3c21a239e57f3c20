/* From a child of cordon-guest to the job. runsc without root can keep files only for its user 0,
 * so the job stays that user, with no capabilities, in a namespace that calls it 1000. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/confine/filter.h"
#include "base/confine/privileges.h"
#include "base/fd.h"
#include "base/path.h"
#include "inside/guest/gvisor/gvisor.h"
#include "inside/launch.h"

/* They were started as the job's user, and gVisor counts them so. */
#define AGENT_THREADS 2

static int cap(int resource, rlim_t value)
{
    return setrlimit(resource, &(struct rlimit){ value, value });
}

static int confine(const struct inside_job *job, struct error *err)
{
    const uint64_t *limits = job->plan->limits.of;
    AUTO_FREE char *workdir = path_join(plan_workspace(job->plan), job->plan->workdir);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(job->streams.fds[fd], fd) < 0)
            return error_errno(err, "give the job its streams");
    if (job->streams.terminal ? setpgid(0, 0) < 0 || tcsetpgrp(STDOUT_FILENO, getpid()) < 0
                              : setsid() < 0)
        return error_errno(err, "give the job its session");
    if (cap(RLIMIT_CORE, 0) < 0 ||
        (plan_caps_file_size(job->plan) && cap(RLIMIT_FSIZE, limits[LIMIT_FILE_SIZE]) < 0) ||
        cap(RLIMIT_NPROC, limits[LIMIT_PIDS] + AGENT_THREADS) < 0)
        return error_errno(err, "set the job's resource limits");
    if (privileges_enter_as(JOB_UID, 0) < 0 || getuid() != JOB_UID)
        return error_errno(err, "become the job's user");
    if (privileges_drop(err) < 0 || filter_install(&filter_job, err) < 0)
        return -1;
    if (chdir(workdir) < 0) {
        error_errno(err, "start in %s", workdir);
        return error_advise(err, "give --workdir a folder that the inputs have");
    }
    return 0;
}

void inside_become_job(const struct inside_job *job)
{
    struct error err = { 0 };
    char go;
    int result = confine(job, &err);
    if (write_all(job->status_fd, &err, sizeof(err)) < 0 || result < 0 ||
        read_full(job->status_fd, &go, 1) != 1)
        _exit(1);
    signal(SIGPIPE, SIG_DFL);
    launch_exec(job->command->items, job->variables->items);
    write_all(job->status_fd, &(int){ errno }, sizeof(int));
    _exit(127);
}
