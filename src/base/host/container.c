#include "base/host/container.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"

#define CGROUPS "/sys/fs/cgroup"
#define OWN_CGROUP CGROUPS "/cordon.main"
/* Supervisors whose server has died still close their records. */
#define ORPHANS_MS 10000

/* Docker's filter forbids the namespaces, and Podman's only what is then done in them. AppArmor may
 * forbid them too, so the first call has a flag for which the kernel itself would say EINVAL. */
static bool filters_namespaces(void)
{
    int status;
    pid_t pid = prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) > 0 ? fork() : -1;
    if (pid == 0)
        _exit((unshare(CLONE_NEWUSER | CLONE_VFORK) < 0 && errno != EINVAL) ||
              (unshare(CLONE_NEWUSER | CLONE_NEWUTS) == 0 && sethostname("a", 1) < 0));
    return pid > 0 && waitpid(pid, &status, 0) == pid && status != 0;
}

/* The kernel mounts no new /proc while parts of the old one are covered. */
static bool masks_proc(void)
{
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    struct error unused;
    mount_table_read(&mounts, &unused);
    VECTOR_EACH (mount, &mounts.entries)
        if (starts_with(mount->path, "/proc/") &&
            !path_within(mount->path, "/proc/sys/fs/binfmt_misc") &&
            !path_within(mount->path, "/proc/fs/nfsd"))
            return true;
    return false;
}

static bool has_engines_apparmor(void)
{
    AUTO_BUFFER struct buffer label = { 0 };
    read_file(AT_FDCWD, "/proc/self/attr/current", 4096, &label);
    const char *text = buffer_text(&label);
    return starts_with(text, "docker-default") || starts_with(text, "containers-default") ||
           starts_with(text, "cri-containerd") || starts_with(text, "crio-default");
}

bool container_advise(struct error *err)
{
    static const struct {
        bool (*is_so)(void);
        const char *what, *docker, *podman, *kubernetes;
    } obstacles[] = {
        { filters_namespaces, "filters the calls for namespaces",
          "--security-opt seccomp=FILE, where FILE is cordon's packaging/container/seccomp.json",
          NULL,
          "a seccompProfile of the type Localhost, with cordon's "
          "packaging/container/seccomp.json" },
        { masks_proc, "masks parts of /proc", "--security-opt systempaths=unconfined",
          "--security-opt unmask=/proc/*", "procMount: Unmasked, which needs hostUsers: false" },
        { has_engines_apparmor, "has an AppArmor profile that forbids mounts",
          "--security-opt apparmor=unconfined", NULL, "an appArmorProfile of the type Unconfined" },
    };
    bool is_pod = getenv("KUBERNETES_SERVICE_HOST"), found = false;
    bool is_podman = access("/run/.containerenv", F_OK) == 0;
    for (size_t i = 0; i < ARRAY_LEN(obstacles); i++) {
        if (!obstacles[i].is_so())
            continue;
        error_advise(err, "%s %s, so %s %s", found ? "it" : "an outer container", obstacles[i].what,
                     is_pod ? "give the pod" : "start it with",
                     is_pod                             ? obstacles[i].kubernetes
                     : is_podman && obstacles[i].podman ? obstacles[i].podman
                                                        : obstacles[i].docker);
        found = true;
    }
    return found;
}

/* A cgroup that holds processes can give its children no limits. The machine's own root has no
 * type. */
static void leave_cgroup_to_jobs(void)
{
    AUTO_BUFFER struct buffer members = { 0 }, controllers = { 0 };
    if (getenv("CORDON_CGROUP") || access(CGROUPS "/cgroup.type", F_OK) < 0 ||
        read_file(AT_FDCWD, CGROUPS "/cgroup.procs", 4096, &members) < 0 ||
        strcmp(buffer_text(&members), "1\n") != 0 ||
        read_file(AT_FDCWD, CGROUPS "/cgroup.controllers", 4096, &controllers) < 0 ||
        !list_has(buffer_text(&controllers), "memory") || mkdir(OWN_CGROUP, 0755) < 0)
        return;
    if (write_setting(AT_FDCWD, OWN_CGROUP "/cgroup.procs", "0") == 0)
        setenv("CORDON_CGROUP", CGROUPS, 1);
    else
        rmdir(OWN_CGROUP);
}

static _Noreturn void attend(pid_t child, const sigset_t *signals)
{
    int status = 0, ended;
    for (pid_t pid = 0; pid != child;) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) < 0)
            continue;
        /* A terminal sends its other signals to the child too. */
        if (signal.si_signo != SIGCHLD &&
            (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP))
            kill(child, signal.si_signo);
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0 && pid != child)
            continue;
    }
    for (uint64_t give_up = clock_steady_ms() + ORPHANS_MS;
         (ended = waitpid(-1, NULL, WNOHANG)) >= 0 && clock_steady_ms() < give_up;)
        sleep_ms(ended ? 0 : 5);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void container_take_charge(void)
{
    sigset_t all, before;
    if (getpid() != 1)
        return;
    leave_cgroup_to_jobs();
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child > 0)
        attend(child, &all);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
