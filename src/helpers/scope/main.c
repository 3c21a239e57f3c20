/* cordon-scope: gets a delegated cgroup from systemd, and keeps it while jobs use it. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/message.h"
#include "base/path.h"
#include "helpers/scope/bus.h"
#include "supervisor/limits/cgroup_file.h"
#include "supervisor/limits/scope.h"

#define IDLE_SECONDS 60
#define LOOK_EVERY_MS 10000
#define REQUEST_WITHIN_MS 5000

struct holder {
    const char *link;
    char *jobs;
    int jobs_fd, serving_fd, listener;
    struct sd_bus *bus;
};

static char *find_scope(const char *unit, struct error *err)
{
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    AUTO_FREE char *membership = cgroup_membership("self", err);
    if (!membership || mount_table_read(&mounts, err) < 0)
        return NULL;
    AUTO_FREE char *folder = cgroup_folder(&mounts, membership, NULL);
    if (folder && strcmp(path_name(folder), unit) == 0)
        return xstrdup(folder);
    error_set(err, "no mount shows the cgroup of %s", unit);
    return NULL;
}

/* Whoever can read the folder can lock it, so no other user may. */
static int make_lockable(const struct cgroup *scope, const char *name, struct error *err)
{
    int fd = mkdirat(scope->fd, name, 0711) < 0
                 ? -1
                 : openat(scope->fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "make cgroup %s/%s", scope->path, name) : fd;
}

static int make_cgroups(struct holder *holder, const char *folder, struct error *err)
{
    struct cgroup scope = { folder, -1 };
    if (cgroup_open(&scope, err) < 0)
        return -1;
    AUTO_CLOSE int scope_fd = scope.fd;
    holder->jobs = path_join(folder, "jobs");
    holder->serving_fd = make_lockable(&scope, SCOPE_HOLDER, err);
    holder->jobs_fd = holder->serving_fd < 0 ? -1 : make_lockable(&scope, "jobs", err);
    if (holder->jobs_fd < 0 || cgroup_set(&scope, SCOPE_HOLDER "/cgroup.procs", 0, err) < 0 ||
        cgroup_share_controllers(&scope, err) < 0)
        return -1;
    if (futimens(holder->jobs_fd, NULL) < 0 || flock(holder->serving_fd, LOCK_EX) < 0)
        return error_errno(err, "take charge of cgroup %s", folder);
    return 0;
}

static void unpublish(const struct holder *holder)
{
    /* The link goes last: once it is missing, a successor may publish. */
    unlink(scope_holder_address(holder->link).sun_path);
    unlink(holder->link);
}

static int publish(struct holder *holder, const char *folder, struct error *err)
{
    /* A holder that was killed leaves its names. */
    unpublish(holder);
    struct sockaddr_un address = scope_holder_address(holder->link);
    holder->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (holder->listener < 0 ||
        bind(holder->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(holder->listener, SOMAXCONN) < 0 || symlink(folder, holder->link) < 0)
        return error_errno(err, "make %s", holder->link);
    return 0;
}

/* Gets a scope, moves into it, and publishes it at `link`. */
static int holder_start(struct holder *holder, const char *link, struct error *err)
{
    holder->link = link;
    AUTO_FREE char *unit = xformat("cordon_%s_%d.scope", path_name(link), getpid());
    if (bus_start_scope(unit, err) < 0)
        return -1;
    AUTO_FREE char *folder = find_scope(unit, err);
    if (!folder || make_cgroups(holder, folder, err) < 0)
        return -1;
    return publish(holder, folder, err);
}

/* The number in this PID namespace, which is systemd's and need not be the supervisor's. */
static pid_t pid_of(int pidfd)
{
    AUTO_FREE char *path = xformat("/proc/self/fdinfo/%d", pidfd);
    struct cgroup_page info;
    const char *line = cgroup_read(AT_FDCWD, path, &info) < 0 ? NULL : strstr(info.text, "\nPid:");
    return line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : -1;
}

static int attach(struct holder *holder, int client, struct error *err)
{
    char name[NAME_MAX + 1] = "";
    struct message_fds fds = { 0 };
    if (poll(&(struct pollfd){ .fd = client, .events = POLLIN }, 1, REQUEST_WITHIN_MS) != 1 ||
        message_receive(client, name, sizeof(name) - 1, &fds) <= 0)
        return error_set(err, "cordon-scope got no request");
    pid_t pid = fds.count == 1 ? pid_of(fds.fds[0]) : -1;
    message_fds_close(&fds);
    if (pid <= 0 || strchr(name, '/') || *name == '.')
        return error_set(err, "cordon-scope was given no living process, or no job's cgroup");
    AUTO_FREE char *folder = path_join(holder->jobs, name);
    return bus_attach(&holder->bus, folder, pid, err);
}

static void answer(struct holder *holder)
{
    AUTO_CLOSE int client = accept4(holder->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return;
    struct error err;
    const char *text = attach(holder, client, &err) < 0 ? err.text : "";
    message_send(client, text, strlen(text) + 1, NULL);
}

/* When this returns true, the holder keeps two locks until it exits. No supervisor can then start
 * to use the scope, and no successor can publish names that this holder would remove. */
static bool may_leave(const struct holder *holder)
{
    struct stat status;
    if (fstat(holder->jobs_fd, &status) == 0 && labs(time(NULL) - status.st_mtime) < IDLE_SECONDS)
        return false;
    AUTO_FREE char *folder = path_parent(holder->link);
    AUTO_CLOSE int start_lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if ((start_lock >= 0 && flock(start_lock, LOCK_EX | LOCK_NB) < 0) ||
        flock(holder->jobs_fd, LOCK_EX | LOCK_NB) < 0)
        return false;
    take_fd(&start_lock);
    return true;
}

static int watch_for_sigterm(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &signals, NULL);
    return fd;
}

/* Answers supervisors until the scope has been idle for a minute, or SIGTERM comes. */
static void holder_serve(struct holder *holder)
{
    AUTO_CLOSE int sigterm = watch_for_sigterm();
    struct pollfd events[] = { { holder->listener, POLLIN }, { sigterm, POLLIN } };
    while (!events[1].revents) {
        if (poll(events, ARRAY_LEN(events), LOOK_EVERY_MS) <= 0 && may_leave(holder))
            break;
        if (events[0].revents)
            answer(holder);
    }
    unpublish(holder);
    /* Before the lock on `jobs` goes, or a supervisor could take the scope for a living one. */
    close_fd(&holder->serving_fd);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    /* The holder outlives the supervisor that starts it, so it is not that one's child. */
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0;
    signal(SIGPIPE, SIG_IGN);
    alarm(SCOPE_TIMEOUT_MS / 1000 + 1);

    static struct holder holder;
    struct error err;
    if (holder_start(&holder, argv[1], &err) < 0) {
        write_all(SCOPE_REPORT_FD, err.text, strlen(err.text));
        return 1;
    }
    alarm(0);
    close(SCOPE_START_LOCK_FD);
    close(SCOPE_REPORT_FD);
    holder_serve(&holder);
    return 0;
}
