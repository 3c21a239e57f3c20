/* Starting a call's command, and finding all that it has started.
 *
 * A daemon leaves its process group, its session and its parent, but keeps its resource limits. So
 * RLIMIT_RSS, which Linux ignores, is the mark of a call. A process that changes it outlives the
 * call's timeout, though never the session. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "inside/launch.h"
#include "inside/runner/runner.h"

static struct rlimit mark_of(uint64_t serial)
{
    struct rlimit own = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_RSS, &own);
    return (struct rlimit){ MIN(own.rlim_cur, (rlim_t)1 << 60) - serial, own.rlim_max };
}

struct preparation {
    const struct command_order *order;
    bool lacks_folder;
};

static int prepare_command(void *context)
{
    struct preparation *preparation = context;
    const struct command_order *order = preparation->order;
    struct rlimit mark = mark_of(order->serial);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(order->fds[fd], fd) < 0)
            return -1;
    if (order->control_fd >= 0 && dup2(order->control_fd, TERMINAL_CONTROL_FD) < 0)
        return -1;
    preparation->lacks_folder = *order->folder && chdir(order->folder) < 0;
    if (preparation->lacks_folder || setrlimit(RLIMIT_RSS, &mark) < 0)
        return -1;
    return setrlimit(RLIMIT_NOFILE, &order->open_files);
}

static void add_variables(struct strings *all, char **variables)
{
    for (; *variables; variables++) {
        size_t name = strcspn(*variables, "=") + 1;
        bool known = false;
        VECTOR_EACH (variable, all)
            known |= strncmp(*variable, *variables, name) == 0;
        if (!known)
            strings_add(all, *variables);
    }
}

/* The command inherits the highest score, so that the kernel kills it before the runner. */
static pid_t start_as_first_to_go(struct launch *launch, int fd)
{
    static const char highest[] = "1000";
    char own[16];
    ssize_t size = pread(fd, own, sizeof(own), 0);
    bool raised = size > 0 && pwrite(fd, highest, strlen(highest), 0) > 0;
    pid_t pid = launch_start(launch);
    if (pid < 0)
        launch->failure = errno;
    if (raised && pwrite(fd, own, (size_t)size, 0) < 0)
        dprintf(STDERR_FILENO, "cannot restore the session's oom_score_adj: %s\n", strerror(errno));
    return pid;
}

pid_t command_start(const struct command_order *order, struct note *failure)
{
    AUTO_STRINGS struct strings variables = { 0 };
    add_variables(&variables, order->variables);
    add_variables(&variables, environ);
    struct preparation preparation = { order };
    struct launch launch = { order->arguments, variables.items, prepare_command, &preparation };
    pid_t pid = start_as_first_to_go(&launch, order->oom_score_fd);
    *failure = (struct note){ preparation.lacks_folder ? NOTE_NO_FOLDER : NOTE_NOT_STARTED, 0,
                              launch.failure };
    return launch.failure ? -1 : pid;
}

static bool signal_marked(rlim_t mark, int signal)
{
    bool found = false;
    AUTO_CLOSEDIR DIR *processes = folder_open(AT_FDCWD, "/proc");
    for (struct dirent *entry; processes && (entry = folder_next(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct rlimit limit;
        if (pid > 1 && prlimit(pid, RLIMIT_RSS, NULL, &limit) == 0 && limit.rlim_cur == mark)
            found |= kill(pid, signal) == 0;
    }
    return found || !processes;
}

/* Stopped first, or each death would make room for another fork. */
bool command_end_tree(uint64_t serial)
{
    rlim_t mark = mark_of(serial).rlim_cur;
    if (!signal_marked(mark, SIGSTOP))
        return false;
    signal_marked(mark, SIGKILL);
    return true;
}
