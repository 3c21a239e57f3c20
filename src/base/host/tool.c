#include "base/host/tool.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/spawn.h"

#define FOLDERS "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"

char *tool_find(const char *name, const char *package, struct error *err)
{
    char *path = program_in(FOLDERS, name);
    if (path)
        return path;
    error_set(err, "%s is missing; install the package %s", name, package);
    err->number = ENOENT;
    return NULL;
}

static pid_t start(const char *const argv[], const char *const environment[], const int fds[3])
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && child_arrange(fds, 3) == 0)
        execve(argv[0], (char **)argv, (char **)environment);
    _exit(127);
}

static bool await_end(pid_t pid, int cancel_fd)
{
    AUTO_CLOSE int pidfd = process_open(pid);
    struct pollfd waits[] = { { pidfd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    return pidfd >= 0 && TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) > 0 &&
           waits[0].revents;
}

int tool_run_with(const char *const argv[], const char *const environment[], int input_fd,
                  int output_fd, int cancel_fd, struct error *err)
{
    AUTO_CLOSE int complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid =
        complaints < 0 ? -1 : start(argv, environment, (int[]){ input_fd, output_fd, complaints });
    if (pid < 0)
        return error_errno(err, "start %s", argv[0]);
    bool ended = await_end(pid, cancel_fd);
    if (!ended)
        kill(pid, SIGKILL);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !ended)
        return error_set(err, "%s was stopped", argv[0]);
    if (status == 0)
        return 0;
    char said[400] = "";
    if (pread(complaints, said, sizeof(said) - 1, 0) <= 0)
        return error_set(err, "%s failed without a word", argv[0]);
    return error_set(err, "%s failed: %.*s", argv[0], (int)strcspn(said, "\n"), said);
}

int tool_run(const char *const argv[], int input_fd, int output_fd, int cancel_fd,
             struct error *err)
{
    static const char *const environment[] = { "LC_ALL=C", "PATH=" FOLDERS, NULL };
    return tool_run_with(argv, environment, input_fd, output_fd, cancel_fd, err);
}
