#include "supervisor/limits/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/message.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/units.h"
#include "supervisor/limits/cgroup_file.h"

/* The scope lies outside the caller's cgroup, so these are carried over. */
static const char *const inherited_caps[] = { "memory.max", "memory.high", "pids.max", "cpu.max" };

/* Not $XDG_RUNTIME_DIR, which programs that start tools often drop, and `su` leaves wrong. */
static char *runtime_path(const char *name)
{
    return geteuid() == 0 ? xformat("/run/%s", name) : xformat("/run/user/%u/%s", geteuid(), name);
}

char *scope_manager_socket(void)
{
    return runtime_path("systemd/private");
}

struct sockaddr_un scope_holder_address(const char *link)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s.socket", link);
    return address;
}

bool scope_offered(void)
{
    AUTO_FREE char *path = scope_manager_socket();
    return access(path, W_OK) == 0;
}

bool scope_unit_delegates(const char *unit)
{
    AUTO_FREE char *folder = runtime_path("systemd/transient");
    AUTO_FREE char *path = path_join(folder, unit);
    AUTO_BUFFER struct buffer text = { 0 };
    return read_file(AT_FDCWD, path, MIB, &text) == 0 && strstr(text.data, "\nDelegate=yes\n");
}

/* The lock on `jobs` comes first: a holder that is seen to serve after that cannot leave. */
static bool try_hold(struct scope *scope)
{
    char folder[PATH_MAX] = "";
    if (readlink(scope->link, folder, sizeof(folder) - 1) < 0)
        return false;
    AUTO_FREE char *jobs = path_join(folder, "jobs");
    AUTO_CLOSE int jobs_fd = open(jobs, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (jobs_fd < 0 || flock(jobs_fd, LOCK_SH | LOCK_NB) < 0)
        return false;
    AUTO_CLOSE int holder_fd =
        openat(jobs_fd, "../" SCOPE_HOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (holder_fd < 0 || flock(holder_fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return false;
    scope->jobs = xstrdup(jobs);
    scope->hold_fd = take_fd(&jobs_fd);
    return true;
}

static bool readable_in_time(int fd)
{
    struct pollfd wanted = { .fd = fd, .events = POLLIN };
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, SCOPE_TIMEOUT_MS)) == 1;
}

static int start_holder(const char *link, int lock_fd, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    AUTO_CLOSE int report = ends[0];
    const int fds[] = { -1, -1, -1, [SCOPE_REPORT_FD] = ends[1], [SCOPE_START_LOCK_FD] = lock_fd };
    const char *const argv[] = { "cordon-scope", link, NULL };
    AUTO_CLOSE int pidfd = helper_spawn(argv, NULL, fds, ARRAY_LEN(fds), err);
    close(ends[1]);
    if (pidfd < 0)
        return -1;
    int status = process_wait(pidfd, SCOPE_TIMEOUT_MS);
    if (status > 0)
        return error_set(err, "cordon-scope ended with status %d", status);
    if (!readable_in_time(report))
        return error_set(err, "systemd gave no scope in time");
    char why[512] = "";
    return read(report, why, sizeof(why) - 1) > 0 ? error_set(err, "%s", why) : 0;
}

/* Of callers that come at once, the one with the lock starts the scope, and the rest find it. */
static int start_and_hold(struct scope *scope, struct error *err)
{
    AUTO_FREE char *folder = path_parent(scope->link);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return error_errno(err, "make %s", folder);
    AUTO_CLOSE int lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_fd < 0)
        return error_errno(err, "open %s", folder);
    uint64_t deadline = clock_steady_ms() + SCOPE_TIMEOUT_MS;
    while (flock(lock_fd, LOCK_EX | LOCK_NB) < 0) {
        sleep_ms(20);
        if (try_hold(scope))
            return 0;
        if (clock_steady_ms() > deadline)
            return error_set(err, "systemd gave no scope in time");
    }
    if (try_hold(scope))
        return 0;
    if (start_holder(scope->link, lock_fd, err) < 0)
        return -1;
    return try_hold(scope) ? 0 : error_set(err, "cordon-scope ended before its scope was ready");
}

/* Over `own` and its ancestors below `shared`. Those from there up bind the scope by themselves. */
static uint64_t tightest_cap(const char *own, const char *shared, const char *file)
{
    uint64_t tightest = CGROUP_NO_CAP;
    AUTO_FREE char *folder = xstrdup(own);
    for (; strlen(folder) > strlen(shared); *strrchr(folder, '/') = '\0') {
        AUTO_FREE char *path = path_join(folder, file);
        struct cgroup_page page;
        if (cgroup_read(AT_FDCWD, path, &page) == 0 && cgroup_cap(page.text) < tightest)
            tightest = cgroup_cap(page.text);
    }
    return tightest;
}

/* For each job, since an operator may change a cap at any time. */
static int inherit_caps(const struct scope *scope, const char *own, struct error *err)
{
    const struct cgroup jobs = { scope->jobs, scope->hold_fd };
    AUTO_FREE char *shared = cgroup_common_ancestor(own, jobs.path);
    for (size_t i = 0; i < ARRAY_LEN(inherited_caps); i++) {
        const char *file = inherited_caps[i];
        uint64_t cap = tightest_cap(own, shared, file);
        if (cap == CGROUP_NO_CAP)
            write_setting(jobs.fd, file, "max");
        else if (cgroup_set(&jobs, file, cap, err) < 0)
            return error_context(err, "a scope would lift a cap of the caller's");
    }
    return 0;
}

int scope_hold(struct scope *scope, const char *own, struct error *err)
{
    /* A cgroup's inode number is never used again before the next boot. */
    struct stat status;
    if (stat(own, &status) < 0)
        return error_errno(err, "find cgroup %s", own);
    AUTO_FREE char *name = xformat("cordon/%" PRIu64, (uint64_t)status.st_ino);
    scope->link = runtime_path(name);
    if (!try_hold(scope) && start_and_hold(scope, err) < 0)
        return -1;
    return inherit_caps(scope, own, err);
}

int scope_attach(const struct scope *scope, const char *name, pid_t pid, struct error *err)
{
    struct sockaddr_un address = scope_holder_address(scope->link);
    AUTO_CLOSE int pidfd = process_open(pid);
    AUTO_CLOSE int holder = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct message_fds fds = { .fds = { pidfd }, .count = 1 };
    if (pidfd < 0 || holder < 0 ||
        connect(holder, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        message_send(holder, name, strlen(name), &fds) < 0)
        return error_errno(err, "reach cordon-scope at %s", address.sun_path);
    char answer[sizeof(err->text) + 1] = "";
    if (!readable_in_time(holder) || message_receive(holder, answer, sizeof(answer) - 1, NULL) <= 0)
        return error_set(err, "systemd did not move the job into its cgroup in time; try again");
    return *answer ? error_set(err, "%s", answer) : 0;
}

void scope_release(struct scope *scope)
{
    /* The holder counts its idle time from this. */
    if (scope->hold_fd >= 0)
        futimens(scope->hold_fd, NULL);
    close_fd(&scope->hold_fd);
    free(scope->link);
    free(scope->jobs);
    scope->link = scope->jobs = NULL;
}
