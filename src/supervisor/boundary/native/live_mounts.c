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
static void forget_names(const char *target)
{
    AUTO_CLOSE int top = open_canonical(target, O_PATH);
    AUTO_CLOSE int picked = (int)syscall(SYS_fspick, top, "", PICK_ITSELF);
    overlay_forget_names(picked);
}

static void reach_as_the_job(void)
{
    setgroups(0, NULL);
    setfsgid(JOB_UID);
    setfsuid(JOB_UID);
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
    reach_as_the_job();
    for (size_t i = 0; has_entered && i < plan->mounts.count; i++)
        if (changed & MOUNT_BIT(i))
            forget_names(plan->mounts.items[i].target);
    if (has_entered && changed & SYSTEM_BIT) {
        forget_names("/usr");
        for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
            forget_names(system_folders[i]);
    }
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

/* An ordinary user may copy a mount only in a mount namespace that the job's user namespace owns.
 */
static int enter_with_file(const struct native *native, const struct path_grant *mount,
                           struct error *err)
{
    bool is_root = native->maps_other_user;
    if (prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) < 0 ||
        (!is_root && (setns(native->init_pidfd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)))
        return error_errno(err, "enter the sandbox");
    AUTO_CLOSE int tree = native_clone_mount(native, mount, HAND_TO_READ, err);
    struct mount_attr inert = { .attr_set = MOUNT_ATTR_NODEV };
    if (tree < 0)
        return -1;
    if (syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &inert, sizeof(inert)) < 0 ||
        setns(native->init_pidfd, CLONE_NEWNS | (is_root ? CLONE_NEWUSER : 0)) < 0)
        return error_errno(err, "enter the sandbox");
    reach_as_the_job();
    return take_fd(&tree);
}

/* Nothing can be mounted on a removed file, so the old mount goes first. The job may have moved
 * another mount to that path, and that one must stay. */
static int replace_in_child(const struct native *native, const struct path_grant *mount,
                            ino_t shown, struct error *err)
{
    struct statx status;
    AUTO_CLOSE int tree = enter_with_file(native, mount, err);
    if (tree < 0)
        return -1;
    AUTO_FREE char *parent_path = path_parent(mount->target);
    AUTO_CLOSE int parent = open_canonical(parent_path, O_PATH | O_DIRECTORY);
    const char *name = path_name(mount->target);
    if (parent < 0 || statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_INO, &status) < 0 ||
        !is_mount_root(&status) || !S_ISREG(status.stx_mode) || status.stx_ino != shown)
        return error_set(err, "the job has moved its mount");
    if (fchdir(parent) < 0 || umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 ||
        syscall(SYS_move_mount, tree, "", parent, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "mount it");
    return 0;
}

int native_replace_file(struct boundary *boundary, const struct path_grant *mount, ino_t shown,
                        struct error *err)
{
    int ends[2] = { -1, -1 };
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    struct error failure = { 0 };
    if (child == 0) {
        replace_in_child(native_of(boundary), mount, shown, &failure);
        _exit(write_all(ends[1], failure.text, sizeof(failure.text)) < 0);
    }
    close_fd(&ends[1]);
    AUTO_CLOSE int report = ends[0];
    if (child < 0)
        return error_errno(err, "start a process to mount it");
    bool has_told = read_full(report, failure.text, sizeof(failure.text)) == sizeof(failure.text);
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (!has_told)
        return error_set(err, "the process that was to mount it died");
    return *failure.text ? error_set(err, "%s", failure.text) : 0;
}
