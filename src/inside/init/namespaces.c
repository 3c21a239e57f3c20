/* The job's network, name, user and cgroups. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fd.h"
#include "inside/init/init.h"
#include "supervisor/boundary/sockets.h"

/* The setting is that of the writer's own network namespace, through whichever /proc. The host's
 * may be read-only. */
#define LOW_PORTS "sys/net/ipv4/ip_unprivileged_port_start"

static int set_up_loopback(int fd)
{
    struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    /* With 127.0.0.1 alone, glibc takes IPv4 for unconfigured and AI_ADDRCONFIG look-ups fail. */
    struct ifreq second = { .ifr_name = "lo:1" };
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(RESOLVER_ADDRESS) } };
    memcpy(&second.ifr_addr, &address, sizeof(address));
    return ioctl(fd, SIOCSIFFLAGS, &up) < 0 ? -1 : ioctl(fd, SIOCSIFADDR, &second);
}

/* Namespaces are freed some time after their last holder, so a cap may lift by itself. */
static int unshare_patiently(int flags)
{
    for (int tries = 0; unshare(flags) < 0; tries++) {
        if (errno != ENOSPC || tries == 100)
            return -1;
        sleep_ms(20);
    }
    return 0;
}

static void *make_network(void *context)
{
    struct init *init = context;
    AUTO_CLOSE int fd = -1;
    if (unshare_patiently(CLONE_NEWNET) < 0)
        error_errno(&init->network_error, "make a network namespace");
    else if ((fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) < 0 || set_up_loopback(fd) < 0 ||
             (init->resolver_fd = socket_for_resolver()) < 0 ||
             (init->network_fd = ioctl(fd, SIOCGSKNS)) < 0)
        error_errno(&init->network_error, "set up the job's loopback");
    else
        init->low_ports_open = write_setting(AT_FDCWD, "/proc/" LOW_PORTS, "0") == 0;
    return NULL;
}

/* A network namespace takes as long to make as all the mounts, so a thread makes it meanwhile. */
static int start_network_maker(struct init *init, struct error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* The scheduler would run the thread on init's CPU, after init, while another CPU is idle. */
    cpu_set_t others;
    int own = sched_getcpu();
    if (own >= 0 && sched_getaffinity(0, sizeof(others), &others) == 0 && CPU_COUNT(&others) > 1) {
        CPU_CLR(own, &others);
        pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
    }
    errno = pthread_create(&init->network_maker, &attributes, make_network, init);
    return errno ? error_errno(err, "start a thread") : 0;
}

int namespaces_begin(struct init *init, struct error *err)
{
    if (init->one_thread)
        make_network(init);
    else if (start_network_maker(init, err) < 0)
        return -1;
    if (unshare_patiently(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
        return error_errno(err, "make the job's mount, IPC and UTS namespaces");
    if (sethostname(JOB_HOSTNAME, strlen(JOB_HOSTNAME)) < 0 || setdomainname("", 0) < 0)
        return error_errno(err, "name the job's host");
    return 0;
}

int step_enter_network(struct init *init, const struct step *step, struct error *err)
{
    (void)step;
    if (!init->one_thread)
        pthread_join(init->network_maker, NULL);
    if (init->network_fd < 0) {
        *err = init->network_error;
        return -1;
    }
    if (setns(init->network_fd, CLONE_NEWNET) < 0 ||
        (!init->low_ports_open && write_setting(init->proc_fd, LOW_PORTS, "0") < 0))
        return error_errno(err, "enter the job's network namespace");
    return 0;
}

int step_identity(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    /* When the whole machine runs short, the job goes first. It is a hint, not a control. */
    write_setting(AT_FDCWD, "/proc/self/oom_score_adj", "500");
    /* libc's versions would wait for the other thread, which ends before the job starts. */
    if ((step->header.number && syscall(SYS_setgroups, 0, NULL) < 0) ||
        syscall(SYS_setresgid, JOB_UID, JOB_UID, JOB_UID) < 0 ||
        syscall(SYS_setresuid, JOB_UID, JOB_UID, JOB_UID) < 0)
        return error_errno(err, "become the job's user");
    return 0;
}

int step_join_cgroups(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    struct message_fds tasks = { .count = 0 };
    if (step->header.flags && init_receive(&tasks, step->header.flags, err) < 0)
        return -1;
    for (size_t i = 0; i < tasks.count; i++)
        if (write_all(tasks.fds[i], "0", 1) < 0)
            return error_errno(err, "join the job's cgroups");
    message_fds_close(&tasks);
    /* Only now, so that the job sees its own cgroup as the root. */
    return unshare(CLONE_NEWCGROUP) < 0 ? error_errno(err, "make a cgroup namespace") : 0;
}
