/* Changes what a running job sees of its mounts, from a child that enters its namespaces. */
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "supervisor/boundary/native/native.h"

static bool is_mount_root(const struct statx *status)
{
    return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* The job can move a mount that lies in a folder of its own, and still has the file then. */
static int cover(const struct plan *plan, const struct hidden_file *file)
{
    struct statx status;
    AUTO_CLOSE int top = open_canonical(plan->mounts.items[file->mount].target, O_PATH);
    if (top < 0 || statx(top, "", AT_EMPTY_PATH, 0, &status) < 0 || !is_mount_root(&status))
        return ESTALE;
    AUTO_CLOSE int fd = open_beneath(top, file->path, O_PATH, 0);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0)
        return errno == EACCES || errno == ENOTDIR || errno == ELOOP ? ENOENT : errno;
    if (is_mount_root(&status) && (S_ISCHR(status.stx_mode) || S_ISDIR(status.stx_mode)))
        return 0;
    if (S_ISDIR(status.stx_mode))
        return fchdir(fd) < 0 || mount("hiding", ".", "tmpfs", MS_RDONLY, NULL) < 0 ? errno : 0;
    AUTO_CLOSE int empty = (int)syscall(SYS_open_tree, AT_FDCWD, "/dev/null", OPEN_TREE_CLONE);
    unsigned by_descriptors = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    return empty < 0 || syscall(SYS_move_mount, empty, "", fd, "", by_descriptors) < 0 ? errno : 0;
}

/* In the job's user namespace, the kernel refuses this for a bound folder of the host's, which
 * needs none. */
static void forget_names(const struct path_grant *mount)
{
    AUTO_CLOSE int top = open_canonical(mount->target, O_PATH);
    AUTO_CLOSE int picked = (int)syscall(SYS_fspick, top, "", PICK_ITSELF);
    overlay_forget_names(picked);
}

/* It stays outside the job's PID namespace, so the job cannot name it. */
static _Noreturn void update_in_child(const struct native *native, uint64_t changed,
                                      const struct cover *covers, size_t count, int report_fd)
{
    const struct plan *plan = native->boundary.order.plan;
    bool has_entered = prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0 &&
                       setns(native->init_pidfd, CLONE_NEWUSER | CLONE_NEWNS) == 0;
    int cause = errno == ESRCH ? ENOENT : errno;
    /* What the job cannot reach needs no cover. */
    setgroups(0, NULL);
    setfsgid(JOB_UID);
    setfsuid(JOB_UID);
    for (size_t i = 0; has_entered && i < plan->mounts.count; i++)
        if (changed & MOUNT_BIT(i))
            forget_names(&plan->mounts.items[i]);
    for (size_t i = 0; i < count; i++) {
        if (has_entered)
            cause = cover(plan, &covers[i].file);
        if (write_all(report_fd, &cause, sizeof(cause)) < 0)
            break;
    }
    _exit(0);
}

void native_update_mounts(struct boundary *boundary, uint64_t changed, struct cover *covers,
                          size_t count)
{
    if (!changed && !count)
        return;
    int ends[2] = { -1, -1 };
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    int cause = child < 0 ? errno : EINTR;
    if (child == 0)
        update_in_child(native_of(boundary), changed, covers, count, ends[1]);
    close_fd(&ends[1]);
    for (size_t i = 0; i < count; i++)
        if (read_full(ends[0], &covers[i].cause, sizeof(cause)) != sizeof(cause))
            covers[i].cause = cause;
    /* The pipe ends when the child has done. */
    if (!count)
        read_full(ends[0], &cause, sizeof(cause));
    close_fd(&ends[0]);
    if (child > 0 && kill(child, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}
