/* Root's mounts. Its job is a stranger on the host, who may neither reach the granted path nor
 * read a private folder there. So root detaches a copy of the mount, and where the top is private,
 * shows its owner's files as the job's own: what an ordinary caller's job sees. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "supervisor/boundary/native/native.h"

static int map_one(pid_t pid, const char *file, unsigned owner, unsigned job)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, file),
                   *line = xformat("%u %u 1", owner, job);
    return write_setting(AT_FDCWD, path, line);
}

/* A user namespace that only serves as a map of ids. It takes a process to make one. */
static int open_id_map(const struct stat *owner, uid_t job)
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int held = lifeline[1], watched = lifeline[0];
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0) {
        char nothing;
        close(held);
        _exit(read(watched, &nothing, 1) != 0);
    }
    if (pid < 0)
        return -1;
    AUTO_FREE char *path = xformat("/proc/%d/ns/user", pid);
    int map = -1;
    if (map_one(pid, "uid_map", owner->st_uid, job) == 0 &&
        map_one(pid, "gid_map", owner->st_gid, job) == 0)
        map = open(path, O_RDONLY | O_CLOEXEC);
    close_fd(&held);
    waitpid(pid, NULL, 0);
    return map;
}

static int show_as_own(int tree, const struct stat *owner, uid_t job)
{
    AUTO_CLOSE int map = open_id_map(owner, job);
    struct mount_attr mapped = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)map };
    if (map < 0)
        return -1;
    return (int)syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &mapped, sizeof(mapped));
}

int native_clone_mount(const struct native *native, const struct path_grant *grant,
                       enum handing how, struct error *err)
{
    AUTO_CLOSE int source = open_canonical(grant->source, O_PATH);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return error_errno(err, "open %s", grant->given);
    if (status.st_dev != grant->device || status.st_ino != grant->inode)
        return error_set(err, "%s was replaced while the job was starting", grant->given);
    unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int tree = (int)syscall(SYS_open_tree, source, "", flags);
    /* A copy of a shared mount would pass what is mounted on it back to the host. */
    struct mount_attr alone = { .attr_set = how == HAND_WRITABLE ? 0 : MOUNT_ATTR_RDONLY,
                                .propagation = MS_PRIVATE };
    if (tree < 0 ||
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &alone, sizeof(alone)))
        return error_errno(err, "prepare the mount %s", grant->given);
    mode_t open_to_all = grant->is_folder ? S_IROTH | S_IXOTH : S_IROTH;
    bool is_private = native->maps_other_user && (status.st_mode & open_to_all) != open_to_all;
    if ((how == HAND_AS_OWNER || (how == HAND_TO_READ && is_private)) &&
        show_as_own(tree, &status, native->boundary.facts.host_uid) < 0) {
        error_errno(err, "let the job, which is not root, read the private %s", grant->given);
        return error_advise(err, "make it readable by all, or copy it with --in");
    }
    return take_fd(&tree);
}

static int hand(struct native *native, const struct path_grant *grant, enum handing how,
                struct step_header *step, struct error *err)
{
    if (!native->maps_other_user) {
        struct step_header device = { .kind = STEP_SOURCE_DEVICE, .number = grant->device };
        feed_step(&native->boundary.feed, device, NULL, NULL);
        return 0;
    }
    struct message_fds tree = { { native_clone_mount(native, grant, how, err) }, 1 };
    step->flags |= SERVE_HANDED;
    return tree.fds[0] < 0 ? -1 : native_hand_over(native, &tree, err);
}

int native_hand_mount(struct native *native, const struct path_grant *grant,
                      struct step_header *step, struct error *err)
{
    return hand(native, grant, HAND_TO_READ, step, err);
}

/* The first input was vetted, and must still be that folder. */
int native_hand_folder(struct native *native, const char *path, enum handing how,
                       struct step_header *step, struct error *err)
{
    const struct plan *plan = native->boundary.order.plan;
    struct stat status;
    if (lstat(path, &status) < 0)
        return error_errno(err, "open %s", path);
    struct path_grant grant = { .given = (char *)path,
                                .source = (char *)path,
                                .is_folder = true,
                                .device = status.st_dev,
                                .inode = status.st_ino };
    if (plan->inputs.count && strcmp(plan->inputs.items[0].source, path) == 0)
        grant = plan->inputs.items[0];
    step->flags = SERVE_FOLDER;
    step->number = grant.inode;
    return hand(native, &grant, how, step, err);
}
