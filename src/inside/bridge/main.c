/* Runs beside runsc or QEMU, in the outer sandbox. */
#include "inside/bridge/bridge.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/confine/filter.h"
#include "base/confine/privileges.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "base/tree.h"
#include "inside/bridge/share.h"
#include "supervisor/boundary/channel/tree.h"

/* Enough for all that can be on its way when the job ends. */
#define LAST_PIPE_SIZE (1 << 20)

struct bridge;

/* A thread at the far end of a stream. */
struct server {
    const struct bridge *bridge;
    enum stream_kind kind;
    int fd;
    pthread_t thread;
};

struct bridge {
    const char *shared;
    uint32_t opened; /* a bit for each kind */
    struct server servers[STREAM_KIND_COUNT];
};

static _Noreturn void give_up(const struct error *err)
{
    dprintf(BRIDGE_COMPLAINTS_FD, "%s\n", err->text);
    _exit(1);
}

static void *serve(void *context)
{
    struct server *server = context;
    struct error err;
    int result = 0;
    if (server->kind == STREAM_PACKETS) {
        bridge_carry_packets(server->fd);
    } else {
        bool is_share = server->kind == STREAM_SHARE;
        bool with_system = strcmp(server->bridge->shared, "system") == 0;
        AUTO_CLOSE int top = open(is_share ? "/" : own_workspace(), O_PATH | O_CLOEXEC);
        /* A VM sends its whole workspace, which replaces the last copy. gVisor writes here
         * directly. */
        if (!is_share && strcmp(server->bridge->shared, "none") != 0)
            tree_empty(top);
        result = is_share ? share_serve(server->fd, top, with_system, &err)
                          : tree_receive(server->fd, top, TREE_ADDS, &err);
    }
    if (result < 0)
        give_up(&err);
    close(server->fd);
    return NULL;
}

static int start_server(struct bridge *bridge, enum stream_kind kind)
{
    struct error err;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0) {
        struct server *server = &bridge->servers[kind];
        *server = (struct server){ .bridge = bridge, .kind = kind, .fd = pair[0] };
        if (!(errno = pthread_create(&server->thread, NULL, serve, server)))
            return pair[1];
    }
    error_errno(&err, "serve the guest");
    give_up(&err);
}

/* Whatever those streams carried has reached their threads, which now see their ends. */
static _Noreturn void take_farewell(struct bridge *bridge)
{
    static const enum stream_kind awaited[] = { STREAM_PACKETS, STREAM_WORKSPACE };
    for (size_t i = 0; i < ARRAY_LEN(awaited); i++) {
        struct server *server = &bridge->servers[awaited[i]];
        if (!server->bridge)
            continue;
        if (server->kind == STREAM_PACKETS)
            shutdown(server->fd, SHUT_RD);
        pthread_join(server->thread, NULL);
    }
    _exit(0);
}

/* A job must not run on with one of its streams missing. */
static int copy_of(int fd)
{
    struct error err;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        return copy;
    error_errno(&err, "join a stream to the guest");
    give_up(&err);
}

static struct stream_ends accept_stream(void *context, const struct stream_opening *opening)
{
    struct bridge *bridge = context;
    bool again = bridge->opened & 1U << opening->kind;
    bridge->opened |= 1U << opening->kind;
    if (opening->kind == STREAM_CONNECTION)
        return bridge_connect(opening);
    if (again && opening->kind == STREAM_WORKSPACE)
        again = pthread_join(bridge->servers[STREAM_WORKSPACE].thread, NULL) != 0;
    switch (again ? STREAM_KIND_COUNT : opening->kind) {
    case STREAM_STDIN:
        return (struct stream_ends){ copy_of(STDIN_FILENO), -1 };
    case STREAM_STDOUT:
    case STREAM_STDERR:
        return (struct stream_ends){ -1, copy_of(opening->kind) };
    case STREAM_TERMINAL:
        return (struct stream_ends){ isatty(STDIN_FILENO) ? copy_of(STDIN_FILENO) : -1,
                                     copy_of(STDOUT_FILENO) };
    case STREAM_CONTROL:
        return (struct stream_ends){ copy_of(BRIDGE_CONTROL_FD), copy_of(BRIDGE_CONTROL_FD) };
    case STREAM_SHARE:
        return stream_ends_of(strcmp(bridge->shared, "none") ? start_server(bridge, opening->kind)
                                                             : -1);
    case STREAM_WORKSPACE:
    case STREAM_PACKETS:
        return stream_ends_of(start_server(bridge, opening->kind));
    case STREAM_ENDING:
        /* A job's end does not wait for whoever reads its output. */
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, LAST_PIPE_SIZE);
        fcntl(STDERR_FILENO, F_SETPIPE_SZ, LAST_PIPE_SIZE);
        return stream_ends_of(-1);
    case STREAM_FAREWELL:
        take_farewell(bridge);
    default:
        return stream_ends_of(-1);
    }
}

/* Returns the channel. runsc, which has no share, wants to be root of a namespace, and would take a
 * seventh of its start-up to start itself anew in one. */
static int start_engine(char **command, bool is_runsc, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "make the channel");
    const int fds[] = { pair[1], BRIDGE_COMPLAINTS_FD, BRIDGE_COMPLAINTS_FD };
    pid_t pid = fork();
    if (pid == 0) {
        if (setsid() >= 0 && (!is_runsc || privileges_enter_as(0, CLONE_NEWNS) == 0) &&
            child_arrange(fds, ARRAY_LEN(fds)) == 0)
            execv(command[0], command);
        dprintf(fds[1], "cannot run %s: %s\n", command[0], strerror(errno));
        _exit(127);
    }
    close(pair[1]);
    return pid < 0 ? error_errno(err, "start %s", command[0]) : pair[0];
}

/* The first argument is "system", "grants" or "none", for what the share shows. The engine's
 * command follows. The status is 0 only if the guest sent STREAM_FAREWELL and all its data has
 * arrived. */
int main(int argc, char **argv)
{
    static struct bridge bridge;
    struct error err;
    struct rlimit files;
    if (argc < 3)
        return 2;
    bridge.shared = argv[1];
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    umask(0);
    int channel = start_engine(argv + 2, strcmp(bridge.shared, "none") == 0, &err);
    signal(SIGPIPE, SIG_IGN);
    /* A terminal hangs up when the supervisor dies, and the guest still has the job's files. */
    signal(SIGHUP, SIG_IGN);
    if (channel < 0 || filter_install(&filter_job, &err) < 0)
        give_up(&err);
    struct mux *mux =
        mux_new(stream_ends_of(channel), (struct mux_hooks){ accept_stream, .context = &bridge });
    if (!mux)
        error_errno(&err, "open the channel");
    if (!mux || mux_run(mux, &err) < 0)
        give_up(&err);
    _exit(1);
}
