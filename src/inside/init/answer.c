/* Answers the two system calls by which a runtime asks how large the machine is, so that they agree
 * with the files of native/view.c. glibc, and through it Java, asks sysinfo() for the memory. Go,
 * Java and Rust count the CPUs of their affinity, which a quota leaves as wide as the machine.
 *
 * This enforces nothing. Init writes to the asker with the job's own rights, and where it may not,
 * the kernel answers. The same filter brings init the renames of rename.c. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/units.h"
#include "inside/init/init.h"

/* Both architectures are little-endian, so this is an argument's lower half. */
#define LOAD_ARGUMENT(index)                                                                       \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[index]))
#define NO_CALL UINT32_MAX
#ifndef SYS_rename
#define SYS_rename NO_CALL
#endif

/* From Linux 6.6: the asker and init hand one CPU back and forth, which halves a call's cost. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* From Linux 5.19: once init has the question, a signal no longer interrupts the call. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

int step_answer_calls(struct init *init, const struct step *step, struct error *err)
{
    (void)step;
    (void)err;
    init->answers_calls = true;
    return 0;
}

/* Every new thread asks for its affinity by its own number, and is not made to wait for init. */
int answer_begin(struct init *init, struct error *err)
{
    bool tells_cpus = init->answers_calls && CPU_COUNT(&init->cpus) && !init->is_pinned;
    bool hears_renames = init->overlays.count > 0;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, hears_renames ? SYS_rename : NO_CALL, 8, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, hears_renames ? SYS_renameat : NO_CALL, 7, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, hears_renames ? SYS_renameat2 : NO_CALL, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, init->answers_calls ? SYS_sysinfo : NO_CALL, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, tells_cpus ? SYS_sched_getaffinity : NO_CALL, 0, 5),
        LOAD_ARGUMENT(0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 3),
        LOAD_ARGUMENT(5),
        BPF_JUMP(BPF_JMP | BPF_JEQ, ASK_THE_KERNEL, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { ARRAY_LEN(steps), steps };
    unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (!init->answers_calls && !hears_renames)
        return 0;
    init->questions_fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                      flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (init->questions_fd < 0 && errno == EINVAL)
        init->questions_fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    /* A process can have only one seccomp listener, and an outer container may have taken it. */
    if (init->questions_fd < 0 && errno != EBUSY)
        return error_errno(err, "listen for the job's questions about the machine");
    if (hears_renames)
        ioctl(init->questions_fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
              SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return 0;
}

static bool give(const struct seccomp_notif *question, size_t argument, void *data, size_t size)
{
    struct iovec own = { data, size };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = { (void *)(uintptr_t)question->data.args[argument], size };
    return process_vm_writev((pid_t)question->pid, &own, 1, &theirs, 1, 0) == (ssize_t)size;
}

static unsigned long field_bytes(const struct buffer *meminfo, const char *label)
{
    const char *at = strstr(buffer_text(meminfo), label);
    return at ? strtoul(at + strlen(label), NULL, 10) * KIB : 0;
}

/* Each returns the call's result, or -1 to leave the call to the kernel. */
static long tell_memory(const struct seccomp_notif *question)
{
    AUTO_BUFFER struct buffer meminfo = { 0 };
    struct sysinfo machine, job;
    if (syscall(SYS_sysinfo, &machine, 0, 0, 0, 0, ASK_THE_KERNEL) < 0 ||
        read_file(AT_FDCWD, "/proc/meminfo", MIB, &meminfo) < 0)
        return -1;
    memset(&job, 0, sizeof(job));
    job.uptime = machine.uptime;
    memcpy(job.loads, machine.loads, sizeof(job.loads));
    job.procs = machine.procs;
    job.totalram = field_bytes(&meminfo, "MemTotal:");
    job.freeram = field_bytes(&meminfo, "MemFree:");
    job.sharedram = field_bytes(&meminfo, "Shmem:");
    job.mem_unit = 1;
    return give(question, 0, &job, sizeof(job)) ? 0 : -1;
}

/* A thread that has moved itself to other CPUs is told so. */
static long tell_cpus(const struct init *init, const struct seccomp_notif *question)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    long size = syscall(SYS_sched_getaffinity, question->pid,
                        MIN((uint32_t)question->data.args[1], sizeof(cpus)), &cpus);
    CPU_AND(&cpus, &cpus, &init->cpus);
    return size > 0 && CPU_COUNT(&cpus) && give(question, 2, &cpus, (size_t)size) ? size : -1;
}

/* ENOENT: the asker was interrupted or has died. */
bool answer_call(const struct init *init)
{
    struct seccomp_notif question = { 0 };
    if (ioctl(init->questions_fd, SECCOMP_IOCTL_NOTIF_RECV, &question) < 0)
        return errno == ENOENT || errno == EINTR;
    long result = -1;
    int failure = 0;
    if (question.data.nr == SYS_sysinfo)
        result = tell_memory(&question);
    else if (question.data.nr == SYS_sched_getaffinity)
        result = tell_cpus(init, &question);
    else
        failure = rename_prepare(init, &question);
    struct seccomp_notif_resp answer = {
        .id = question.id,
        .val = MAX(result, 0),
        .error = -failure,
        .flags = result < 0 && !failure ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    return ioctl(init->questions_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer) == 0 || errno == ENOENT;
}
