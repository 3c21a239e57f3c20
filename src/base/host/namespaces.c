#include "base/host/namespaces.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/host/apparmor.h"
#include "base/host/container.h"
#include "base/spawn.h"
#include "base/text.h"

#define SWITCHED_OFF(kind, name)                                                                   \
    {                                                                                              \
        "/proc/sys/user/max_" kind "_namespaces", true,                                            \
            name " namespaces are switched off; as root, run: sysctl -w user.max_" kind            \
                 "_namespaces=65536"                                                               \
    }

static const char apparmor_restricts[] = "AppArmor restricts user namespaces here";

/* Settings that bar namespaces when they are 0. */
static const struct {
    const char *setting;
    bool binds_root;
    const char *advice;
} obstacles[] = {
    SWITCHED_OFF("user", "user"),
    SWITCHED_OFF("mnt", "mount"),
    SWITCHED_OFF("pid", "PID"),
    SWITCHED_OFF("net", "network"),
    SWITCHED_OFF("ipc", "IPC"),
    SWITCHED_OFF("uts", "UTS"),
    SWITCHED_OFF("cgroup", "cgroup"),
    { "/proc/sys/kernel/unprivileged_userns_clone", false,
      "user namespaces are for root only here; as root, run: sysctl -w "
      "kernel.unprivileged_userns_clone=1" },
};

/* A profile other than cordon's may allow them too, such as an editor's, so this tries. */
bool namespaces_need_profile(void)
{
    if (geteuid() == 0 || !apparmor_wants_profile())
        return false;
    int status;
    pid_t pid = fork();
    if (pid == 0)
        _exit(unshare(CLONE_NEWUSER) < 0 || unshare(CLONE_NEWUTS) < 0);
    return pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0;
}

static int advise_setup(struct error *err)
{
    AUTO_FREE char *program = cordon_path();
    AUTO_FREE char *quoted = shell_quote(program ? program : "cordon");
    return error_advise(err, "allow them to cordon alone, through sudo, with: %s setup", quoted);
}

const char *namespaces_obstacle(void)
{
    for (size_t i = 0; i < ARRAY_LEN(obstacles); i++) {
        uint64_t value;
        if ((obstacles[i].binds_root || geteuid() != 0) &&
            read_number(AT_FDCWD, obstacles[i].setting, &value) == 0 && value == 0)
            return obstacles[i].advice;
    }
    return geteuid() != 0 && apparmor_wants_profile() ? apparmor_restricts : NULL;
}

int namespaces_advise(struct error *err)
{
    const char *obstacle = namespaces_obstacle();
    if (obstacle) {
        error_write_after(err, "%s", obstacle);
        return obstacle == apparmor_restricts ? advise_setup(err) : -1;
    }
    if (err->number == ENOSPC)
        return error_advise(err, "this user has all the namespaces that it may; run fewer jobs at "
                                 "once, or raise the user.max_*_namespaces settings");
    if (err->number == EAGAIN || err->number == ENOMEM)
        return error_advise(err, "the caller is at its own limit of processes or memory");
    if (container_advise(err))
        return -1;
    return error_advise(err, "a chroot or a security module forbids it; run cordon outside that");
}

static int use_namespaces(void *unused)
{
    (void)unused;
    bool failed = sethostname("a", 1) < 0 ||
                  mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0;
    _exit(failed ? errno : 0);
}

int namespaces_try(struct error *err)
{
    static _Alignas(16) char stack[1 << 16];
    int status = 0;
    pid_t pid = clone(use_namespaces, stack + sizeof(stack),
                      CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | SIGCHLD, NULL);
    if (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0)
        return 0;
    errno = pid > 0 ? WEXITSTATUS(status) : errno;
    error_errno(err, "make a sandbox's namespaces and mounts");
    return namespaces_advise(err);
}

bool namespaces_root_is_real(void)
{
    AUTO_BUFFER struct buffer map = { 0 };
    if (read_file(AT_FDCWD, "/proc/self/uid_map", 65536, &map) < 0)
        return true;
    for (char *at = map.data, *end;; at = end) {
        unsigned long inside = strtoul(at, &end, 10);
        if (end == at)
            return true;
        unsigned long outside = strtoul(end, &end, 10);
        if (strtoul(end, &end, 10) && inside == 0)
            return outside == 0;
    }
}

int namespaces_enter_network(int network_fd)
{
    AUTO_CLOSE int owner = ioctl(network_fd, NS_GET_USERNS);
    return owner < 0 || setns(owner, CLONE_NEWUSER) < 0 ? -1 : setns(network_fd, CLONE_NEWNET);
}
