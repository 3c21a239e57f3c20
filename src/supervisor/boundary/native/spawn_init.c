#include <errno.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/confine/privileges.h"
#include "base/fd.h"
#include "base/host/apparmor.h"
#include "base/host/namespaces.h"
#include "base/spawn.h"
#include "supervisor/boundary/native/native.h"

/* Init makes the other five itself, while the supervisor goes on. */
#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID)

/* AddressSanitizer loses track of a stack that it did not make. */
#ifdef __SANITIZE_ADDRESS__
#define BORROW_MEMORY 0
#else
#define BORROW_MEMORY (CLONE_VM | CLONE_VFORK)
#endif

/* A root caller's job is this plus init's PID on the host: nobody else's, and no other job's. The
 * range lies above those of subordinate ids, systemd's containers and directory services. */
#define FIRST_JOB_ID 0x7f000000U
#define NOBODY 65534U
#define EXEC_MS 2000

struct init_spawn {
    int program_fd;
    const int *fds;
    bool one_thread, nests, layers;
};

static int become_init(void *context)
{
    static const char *const environment[] = { NULL };
    const struct init_spawn *spawn = context;
    const char *const argv[] = { "cordon-init", spawn->one_thread ? "one-thread" : NULL, NULL };
    int program = fcntl(spawn->program_fd, F_DUPFD_CLOEXEC, 16);
    if (program >= 0 && (!spawn->nests || apparmor_keep_for_exec() == 0) &&
        privileges_keep_for_exec(spawn->layers) == 0 && child_arrange(spawn->fds, 5) == 0)
        syscall(SYS_execveat, program, "", argv, environment, AT_EMPTY_PATH);
    return errno;
}

/* Only clone3 can choose a cgroup. Where that is not needed, plain clone borrows this process's
 * memory instead of copying it, and gets past the outer containers that bar clone3. */
static pid_t clone_namespaces(struct native *native, struct init_spawn *spawn)
{
    static _Alignas(16) char stack[32768];
    if (!cgroups_join_by_clone(native->cgroups))
        return clone(become_init, stack + sizeof(stack),
                     NAMESPACES | BORROW_MEMORY | CLONE_PIDFD | SIGCHLD, spawn,
                     &native->init_pidfd);
    struct clone_args arguments = {
        .flags = NAMESPACES | CLONE_PIDFD | CLONE_INTO_CGROUP,
        .pidfd = (uintptr_t)&native->init_pidfd,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)cgroups_clone_fd(native->cgroups),
    };
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (pid == 0)
        _exit(become_init(spawn));
    return pid;
}

static int clone_init(struct native *native, const int fds[5], struct error *err)
{
    AUTO_FREE char *path = helper_path("cordon-init", err);
    if (!path)
        return -1;
    AUTO_CLOSE int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0)
        return error_errno(err, "open %s", path);
    const struct boundary_order *order = &native->boundary.order;
    struct init_spawn spawn = { program, fds, order->cpus_are_busy,
                                order->hosting && order->hosting->nests, order->is_layered };
    pid_t pid = clone_namespaces(native, &spawn);
    /* Namespaces are freed some time after their last holder, so a cap may lift by itself. */
    for (int tries = 0; pid < 0 && errno == ENOSPC && tries < 50 && !namespaces_obstacle();
         tries++) {
        sleep_ms(20);
        pid = clone_namespaces(native, &spawn);
    }
    if (pid < 0) {
        native->init_pidfd = -1;
        error_errno(err, "make the job's namespaces");
        return namespaces_advise(err);
    }
    native->init_pid = pid;
    return 0;
}

/* Init may still be inside its exec. For a moment there, newer kernels give its files in /proc to
 * root. So they do for good once it has died. */
static int tell_kernel(const struct native *native, int process_fd, const char *file,
                       const char *text)
{
    for (uint64_t give_up = clock_steady_ms() + EXEC_MS; write_setting(process_fd, file, text) < 0;
         sleep_ms(1))
        if (errno != EACCES || clock_steady_ms() > give_up || is_readable(native->init_pidfd))
            return -1;
    return 0;
}

static int map_id(const struct native *native, int process_fd, const char *file, unsigned host_id)
{
    char line[32];
    snprintf(line, sizeof(line), "%d %u 1", JOB_UID, host_id);
    return tell_kernel(native, process_fd, file, line);
}

/* KVM is open to the group of its device. */
static unsigned group_for(const struct native *native, unsigned user)
{
    const struct hosting *hosting = native->boundary.order.hosting;
    struct stat device;
    bool joins = hosting && hosting->uses_kvm && stat(KVM_DEVICE, &device) == 0 && device.st_gid;
    return joins ? device.st_gid : user;
}

/* Inside a container the high ids may not exist. The job then runs as the user "nobody". */
static bool map_other_user(struct native *native, int process_fd)
{
    const unsigned candidates[] = { FIRST_JOB_ID + (unsigned)native->init_pid, NOBODY };
    for (size_t i = 0; i < ARRAY_LEN(candidates); i++) {
        if (map_id(native, process_fd, "uid_map", candidates[i]) < 0)
            continue;
        native->boundary.facts.host_uid = candidates[i];
        return map_id(native, process_fd, "gid_map", group_for(native, candidates[i])) == 0;
    }
    return false;
}

static int map_user(struct native *native, struct error *err)
{
    AUTO_FREE char *path = xformat("/proc/%d", native->init_pid);
    AUTO_CLOSE int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    native->maps_other_user = process >= 0 && geteuid() == 0 && map_other_user(native, process);
    if (native->maps_other_user)
        return 0;
    if (geteuid() == 0 && namespaces_root_is_real())
        return error_set(err, "the job would be root on the host, as cordon may not map another "
                              "user; give it CAP_SETUID and CAP_SETGID, or run it as another user");
    native->boundary.facts.host_uid = geteuid();
    if (process < 0 || tell_kernel(native, process, "setgroups", "deny") < 0 ||
        map_id(native, process, "uid_map", geteuid()) < 0 ||
        map_id(native, process, "gid_map", getegid()) < 0) {
        error_errno(err, "map the job's user");
        return namespaces_advise(err);
    }
    return 0;
}

/* Opening /dev/stderr opens the pipe anew, which only its owner may. */
static int give_streams(const struct native *native, const struct boundary_streams *streams,
                        struct error *err)
{
    uid_t job = native->boundary.facts.host_uid;
    for (size_t i = 0; native->maps_other_user && i < ARRAY_LEN(streams->fds); i++)
        if (streams->fds[i] >= 0 && fchown(streams->fds[i], job, job) < 0)
            return error_errno(err, "give the job its pipes");
    const struct hosting *hosting = native->boundary.order.hosting;
    if (hosting && native->maps_other_user && fchown(hosting->fds[1], job, job) < 0)
        return error_errno(err, "give the engine its pipe");
    return 0;
}

int native_spawn_init(struct native *native, struct error *err)
{
    const struct boundary_streams *streams = &native->streams;
    struct boundary *boundary = &native->boundary;
    int control[2], feed[2];
    if (message_pair(control) < 0)
        return error_errno(err, "make a control socket");
    boundary->event_fd = control[0];
    AUTO_CLOSE int init_control = control[1];
    if (pipe2(feed, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    boundary->feed.fd = feed[1];
    AUTO_CLOSE int init_feed = feed[0];
    if (fcntl(feed[1], F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "set up a pipe");
    const int fds[] = { streams->fds[0], streams->fds[1], streams->fds[2], init_control,
                        init_feed };
    if (clone_init(native, fds, err) < 0 || map_user(native, err) < 0)
        return -1;
    return give_streams(native, streams, err);
}

int native_hand_over(struct native *native, struct message_fds *fds, struct error *err)
{
    struct order order = { .kind = ORDER_DESCRIPTORS };
    int result = message_send(native->boundary.event_fd, &order, sizeof(order), fds);
    message_fds_close(fds);
    return result < 0 ? error_errno(err, "hand descriptors to init") : 0;
}
