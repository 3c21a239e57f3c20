/* Confines init itself, tells the supervisor, and starts the command, which inherits it all. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/confine/filter.h"
#include "base/confine/landlock.h"
#include "base/confine/privileges.h"
#include "base/fd.h"
#include "inside/init/init.h"
#include "inside/launch.h"

int step_host_engine(struct init *init, const struct step *step, struct error *err)
{
    init->engine_nests = step->header.flags;
    init->engine_lingers = step->header.number;
    return init_receive(&init->engine_fds, 2, err);
}

int step_umask(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    init->umask = (mode_t)step->header.number;
    return 0;
}

int step_rlimit(struct init *init, const struct step *step, struct error *err)
{
    if (step->header.flags >= ARRAY_LEN(init->rlimits))
        return error_set(err, "there is no resource %u", step->header.flags);
    init->rlimits[step->header.flags] = step->header.number;
    return 0;
}

int step_cpu(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    CPU_SET(step->header.number, &init->cpus);
    return 0;
}

int step_pin(struct init *init, const struct step *step, struct error *err)
{
    (void)step;
    (void)err;
    init->is_pinned = CPU_COUNT(&init->cpus) > 0;
    return 0;
}

int step_terminal(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    init->terminal_streams = step->header.flags;
    return 0;
}

int step_variable(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    strings_add(&init->variables, step->first);
    return 0;
}

int step_argument(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    strings_add(&init->arguments, step->first);
    return 0;
}

/* No CPU quota binds a real-time task, and one of raised priority could starve the supervisor. */
static int give_up_priority(struct error *err)
{
    static const struct rlimit none = { 0, 0 };
    int policy = sched_getscheduler(0);
    if (policy < 0 || setrlimit(RLIMIT_RTPRIO, &none) < 0 || setrlimit(RLIMIT_NICE, &none) < 0 ||
        ((policy == SCHED_FIFO || policy == SCHED_RR) &&
         sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }) < 0))
        return error_errno(err, "give up the caller's priority");
    return 0;
}

/* A tighter hard limit of the caller's stays in force. */
static int apply_limit(const struct init *init, int resource, struct error *err)
{
    struct rlimit limit;
    if (!init->rlimits[resource])
        return 0;
    if (getrlimit(resource, &limit) < 0)
        return error_errno(err, "read resource limit %d", resource);
    if (init->rlimits[resource] < limit.rlim_max)
        limit.rlim_max = init->rlimits[resource];
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) < 0 ? error_errno(err, "set resource limit %d", resource)
                                           : 0;
}

static int apply_limits(const struct init *init, struct error *err)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (resource != RLIMIT_CORE && apply_limit(init, resource, err) < 0)
            return -1;
    return 0;
}

static int keep_to_cpus(const struct init *init, struct error *err)
{
    if (init->is_pinned && sched_setaffinity(0, sizeof(init->cpus), &init->cpus) < 0)
        return error_errno(err, "keep the job to its CPUs");
    return give_up_priority(err);
}

static int build_second_wall(const struct init *init, int version, struct error *err)
{
    AUTO_CLOSE int rules = landlock_start(version, err);
    if (rules < 0 || landlock_allow(rules, version, "/", LANDLOCK_READ, err) < 0 ||
        landlock_allow(rules, version, "/dev", LANDLOCK_DEVICES, err) < 0 ||
        landlock_allow(rules, version, "/proc", LANDLOCK_DEVICES, err) < 0)
        return -1;
    VECTOR_EACH (path, &init->writable)
        if (landlock_allow(rules, version, *path, LANDLOCK_WRITE, err) < 0)
            return -1;
    if (landlock_enforce(rules, err) < 0)
        return -1;
    /* Proves that the rules took effect: without them, init could list this folder. */
    AUTO_CLOSE int outside = openat(init->scratch_fd, ".", O_RDONLY | O_CLOEXEC);
    return outside >= 0 ? error_set(err, "the Landlock rules did not take effect") : 0;
}

/* Puts a new pty in the place of the job's terminal streams, and returns its master. */
static int open_terminal(unsigned streams, struct error *err)
{
    int unlocked = 0, flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int master = open("/dev/ptmx", flags);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &unlocked) < 0)
        return error_errno(err, "open a terminal for the job");
    AUTO_CLOSE int slave = ioctl(master, TIOCGPTPEER, flags);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (slave < 0 || (streams & 1U << fd && dup2(slave, fd) < 0))
            return error_errno(err, "give the job its terminal");
    return take_fd(&master);
}

static int gather_descriptors(const struct init *init, struct message_fds *ready, struct error *err)
{
    *ready = (struct message_fds){ .count = READY_TERMINAL };
    ready->fds[READY_SCRATCH] = init->scratch_fd;
    ready->fds[READY_PROC] = init->proc_fd;
    ready->fds[READY_VIEW] = init->view_fd;
    ready->fds[READY_RESOLVER] = init->resolver_fd;
    ready->fds[READY_NETWORK_NAMESPACE] = init->network_fd;
    if ((ready->fds[READY_SEGMENTS] = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC)) < 0 ||
        (ready->fds[READY_MOUNT_NAMESPACE] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "open the job's namespaces");
    if (init->terminal_streams &&
        (ready->fds[ready->count++] = open_terminal(init->terminal_streams, err)) < 0)
        return -1;
    return 0;
}

int step_confine(struct init *init, const struct step *step, struct error *err)
{
    (void)step;
    int landlock = init->landlock = init->engine_nests ? 0 : landlock_version();
    const struct filter *filter = init->is_pinned ? &filter_pinned_job : &filter_job;
    /* The filter only pretends to set this limit, so it cannot wait for the others. */
    if (apply_limit(init, RLIMIT_CORE, err) < 0 ||
        gather_descriptors(init, &init->ready, err) < 0 || keep_to_cpus(init, err) < 0 ||
        privileges_drop(err) < 0 || (landlock && build_second_wall(init, landlock, err) < 0) ||
        (!init->engine_nests && filter_install(filter, err) < 0) || answer_begin(init, err) < 0)
        return -1;
    /* Init also exits when its control socket closes, but the job could slow that down. */
    if (!init->engine_lingers && prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0)
        return error_errno(err, "tie init to the supervisor");
    return 0;
}

static int confine_and_report(struct init *init, const struct step *step, struct error *err)
{
    const char *workdir = step->first;
    if (apply_limits(init, err) < 0 || (!init->ready.count && step_confine(init, step, err) < 0))
        return -1;
    if (chdir(workdir) < 0) {
        error_errno(err, "start in %s", workdir);
        return error_advise(err, "give --workdir a folder that the inputs have");
    }
    struct report report = { REPORT_READY, init->landlock, init->served_by_bind, "" };
    if (init_report(report, &init->ready) < 0)
        return error_errno(err, "report to the supervisor");
    message_fds_close(&init->ready);
    close_fd(&init->workspace_fd);
    return init->terminal_streams ? init_receive(&init->ready, 0, err) : 0;
}

static int give_descriptors(void *context)
{
    const struct init *init = context;
    for (size_t i = 0; i < init->engine_fds.count; i++)
        if (dup2(init->engine_fds.fds[i], STDERR_FILENO + 1 + (int)i) < 0)
            return -1;
    return init->terminal_streams ? ioctl(STDOUT_FILENO, TIOCSCTTY, 0) : 0;
}

static int watch_children(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    return sigprocmask(SIG_BLOCK, &children, NULL) < 0 ? -1 : signalfd(-1, &children, SFD_CLOEXEC);
}

int step_start(struct init *init, const struct step *step, struct error *err)
{
    close(INIT_FEED_FD);
    if (!init->arguments.count)
        return error_set(err, "the job has no command");
    tree_receiver_free(&init->inputs);
    if (confine_and_report(init, step, err) < 0)
        return -1;
    umask(init->umask);
    struct launch command = { init->arguments.items, init->variables.items, give_descriptors,
                              init };
    int children_fd = watch_children();
    pid_t job = children_fd < 0 ? -1 : launch_start(&command);
    if (job < 0)
        return error_errno(err, "start the command");
    if (command.failure)
        return init_report((struct report){ REPORT_NOT_STARTED, command.failure, 0, "" }, NULL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    message_fds_close(&init->engine_fds);
    watch_job(init, job, children_fd, step);
    return 0;
}
