#include "base/spawn.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "base/text.h"

static char *own_folder(struct error *err)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0) {
        error_errno(err, "find cordon's own folder through /proc");
        return NULL;
    }
    return path_parent(self);
}

char *cordon_path(void)
{
    struct error unused;
    AUTO_FREE char *folder = own_folder(&unused);
    if (!folder)
        return NULL;
    bool is_installed = ends_with(folder, "/libexec/cordon");
    AUTO_FREE char *path = path_join(folder, is_installed ? "../../bin/cordon" : "cordon");
    return realpath(path, NULL);
}

char *helper_path(const char *name, struct error *err)
{
    AUTO_FREE char *folder = own_folder(err);
    if (!folder)
        return NULL;
    static const char *const places[] = { "", "/../libexec/cordon" };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        char *path = xformat("%s%s/%s", folder, places[i], name);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    error_set(
        err,
        "the helper %s is missing from %s and its ../libexec/cordon; build or install cordon again",
        name, folder);
    return NULL;
}

char *program_on_path(const char *name)
{
    return program_in(getenv("PATH") ? getenv("PATH") : "/usr/bin", name);
}

char *program_in(const char *search_path, const char *name)
{
    AUTO_FREE char *folders = xstrdup(search_path);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = path_join(folder, name);
        if (*folder == '/' && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

int child_arrange(const int *fds, size_t fd_count)
{
    int copies[64], count = (int)fd_count;
    if (fd_count > ARRAY_LEN(copies)) {
        errno = EMFILE;
        return -1;
    }
    /* Out of the way first: a source may have the number that another one is to get. */
    for (int i = 0; i < count; i++) {
        int fd = fds[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : fds[i];
        copies[i] = fd < 0 || fd >= count ? fd : fcntl(fd, F_DUPFD_CLOEXEC, count);
        if (copies[i] < 0)
            return -1;
    }
    for (int i = 0; i < count; i++)
        if (dup2(copies[i], i) < 0)
            return -1;
    if (syscall(SYS_close_range, count, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return -1;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

int program_start(const struct program_start *start, pid_t *pid, struct error *err)
{
    static const char *const empty[] = { NULL };
    pid_t child = fork();
    if (child == 0) {
        if ((!start->detached || (setsid() >= 0 && chdir("/") == 0)) &&
            (start->outlives || prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) == 0) &&
            child_arrange(start->fds, start->fd_count) == 0)
            execvpe(start->path ? start->path : start->argv[0], (char **)start->argv,
                    (char **)(start->environment ? start->environment : empty));
        _exit(127);
    }
    if (pid)
        *pid = child;
    int pidfd = child < 0 ? -1 : process_open(child);
    if (pidfd >= 0)
        return pidfd;
    error_errno(err, "start %s", start->argv[0]);
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    return -1;
}

int helper_spawn(const char *const argv[], const char *const environment[], const int *fds,
                 size_t fd_count, struct error *err)
{
    AUTO_FREE char *path = helper_path(argv[0], err);
    const struct program_start start = {
        argv, environment, fds, fd_count, path, .detached = true, .outlives = true
    };
    return path ? program_start(&start, NULL, err) : -1;
}

static int ascending(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

int keep_only_fds(int *fds, size_t count)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(nothing, fd) < 0)
            return -1;
    close_fd(&nothing);
    qsort(fds, count, sizeof(*fds), ascending);
    int next = STDERR_FILENO + 1;
    for (size_t i = 0; i < count; i++) {
        if (fds[i] > next && syscall(SYS_close_range, next, fds[i] - 1, 0) < 0)
            return -1;
        next = fds[i] >= next ? fds[i] + 1 : next;
    }
    return (int)syscall(SYS_close_range, next, ~0U, 0);
}

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* An outer filter may bar the call. The number of a child that is not reaped is as safe to use. */
int process_signal(int pidfd, int signal)
{
    if (syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0)
        return 0;
    int failure = errno;
    AUTO_FREE char *path = xformat("/proc/self/fdinfo/%d", pidfd);
    AUTO_BUFFER struct buffer facts = { 0 };
    if (failure != ESRCH &&
        waitid(P_PIDFD, (id_t)pidfd, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) == 0)
        read_file(AT_FDCWD, path, 4096, &facts);
    const char *line = strstr(buffer_text(&facts), "\nPid:");
    pid_t child = line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
    errno = failure;
    return child > 0 ? kill(child, signal) : -1;
}

int process_wait(int pidfd, int timeout_ms)
{
    struct pollfd ended = { .fd = pidfd, .events = POLLIN };
    int ready = (int)TEMP_FAILURE_RETRY(poll(&ended, 1, timeout_ms));
    if (ready == 0)
        errno = ETIMEDOUT;
    siginfo_t info = { 0 };
    if (ready <= 0 || waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED) < 0)
        return -1;
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

int process_finish(int pidfd, int timeout_ms, int cancel_fd)
{
    struct pollfd waits[] = { { pidfd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), timeout_ms)) > 0 && waits[0].revents)
        return process_wait(pidfd, -1);
    if (process_signal(pidfd, SIGKILL) == 0)
        process_wait(pidfd, -1);
    return -1;
}
