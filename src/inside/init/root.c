/* Builds the job's root in the current folder, then makes it the only tree there is. */
#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "inside/init/init.h"

#define PLAIN (MS_NOSUID | MS_NODEV)

int step_scratch(struct init *init, const struct step *step, struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_errno(err, "make the job's mounts private");
    /* An input's access time is when it arrived, which tells a later write from none. */
    if (mount("scratch", STAGE, "tmpfs", PLAIN | MS_NOATIME, step->first) < 0 ||
        (init->scratch_fd = open(STAGE, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        mkdirat(init->scratch_fd, "empty", 0555) < 0 || mkdirat(init->scratch_fd, "root", 0755) < 0)
        return error_errno(err, "make the job's writable layer");
    if (mkdir(VIEW_FOLDER, 0755) < 0 ||
        mount("view", VIEW_FOLDER, "tmpfs", PLAIN, "mode=0755") < 0 ||
        (init->view_fd = open(VIEW_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(err, "make the job's view of the machine");
    if (mount("root", STAGE "/root", "tmpfs", PLAIN, "mode=0755") < 0 || chdir(STAGE "/root") < 0)
        return error_errno(err, "make the job's root");
    return 0;
}

int step_folder(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    if (mkdir(step->first, 0755) < 0 && errno != EEXIST)
        return error_errno(err, "make /%s", step->first);
    return 0;
}

int step_symlink(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    return symlink(step->second, step->first) < 0 ? error_errno(err, "link /%s", step->first) : 0;
}

int step_text(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    AUTO_CLOSE int fd =
        open(step->first, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0 || write_all(fd, step->second, step->header.second_size) < 0)
        return error_errno(err, "write /%s", step->first);
    return 0;
}

int step_bind(struct init *init, const struct step *step, struct error *err)
{
    (void)init;
    uint64_t shape = step->header.number;
    if ((shape == BIND_FILE && mknod(step->first, S_IFREG | 0444, 0) < 0) ||
        (shape == BIND_FOLDER && mkdir(step->first, 0755) < 0))
        return error_errno(err, "make a place for /%s", step->first);
    const char *source = shape == BIND_HIDE ? EMPTY_FOLDER : step->second;
    if (mount(source, step->first, NULL, MS_BIND | MS_REC, NULL) == 0)
        return 0;
    bool covers = shape == BIND_OVER || shape == BIND_HIDE;
    if (covers && access(step->first, F_OK) < 0)
        return 0;
    return error_errno(err, "mount %s at /%s", source, step->first);
}

int step_writable(struct init *init, const struct step *step, struct error *err)
{
    AUTO_FREE char *source = path_join(STAGE, step->second);
    if (mkdirat(init->scratch_fd, step->second, step->header.flags) < 0 ||
        mkdir(step->first, 0755) < 0 || mount(source, step->first, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "make /%s", step->first);
    strings_add(&init->writable, step->first);
    return 0;
}

int step_kernel_folders(struct init *init, const struct step *step, struct error *err)
{
    if (mkdir("proc", 0555) < 0 || mount("proc", "proc", "proc", PLAIN | MS_NOEXEC, NULL) < 0)
        return error_errno(err, "mount a private /proc");
    if (*step->first &&
        (mkdir(step->first, 0555) < 0 || mount("proc", step->first, NULL, MS_BIND, NULL) < 0))
        return error_errno(err, "mount a second /proc");
    if (*step->first)
        strings_add(&init->writable, step->first);
    if ((init->proc_fd = open("proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(err, "open the job's /proc");
    if (mkdir("dev/pts", 0755) < 0 || mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                                            "newinstance,ptmxmode=0666,mode=0620,max=128") < 0)
        return error_errno(err, "mount a private /dev/pts");
    return 0;
}

/* Everything becomes read-only, and then the few exceptions are named. */
static int seal(const struct init *init, struct error *err)
{
    struct mount_attr sealed = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID };
    struct mount_attr opened = { .attr_clr = MOUNT_ATTR_RDONLY };
    if (syscall(SYS_mount_setattr, AT_FDCWD, ".", AT_RECURSIVE, &sealed, sizeof(sealed)) < 0 ||
        syscall(SYS_mount_setattr, AT_FDCWD, "proc", 0, &opened, sizeof(opened)) < 0)
        return error_errno(err, "make the job's root read-only");
    VECTOR_EACH (path, &init->writable)
        if (syscall(SYS_mount_setattr, AT_FDCWD, *path, 0, &opened, sizeof(opened)) < 0)
            return error_errno(err, "make /%s writable", *path);
    return 0;
}

int step_enter_root(struct init *init, const struct step *step, struct error *err)
{
    /* runsc asks for a root that is only read-only, and may not lift what is set here. This mount
     * holds none but init's own files. */
    struct mount_attr plain = { .attr_clr = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV };
    if (seal(init, err) < 0)
        return -1;
    if (step->header.flags && syscall(SYS_mount_setattr, AT_FDCWD, ".", 0, &plain, sizeof(plain)))
        return error_errno(err, "prepare the root for its engine");
    /* The host's tree lands on top of the new root, from where it is detached. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_errno(err, "leave the host's file system");
    /* So a file that is covered here later is covered in the engine's copy of these mounts too.
     * They have been private, so none becomes a peer of the host's. */
    if (step->header.flags && mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return error_errno(err, "share the root with its engine");
    struct statvfs base;
    if (statvfs("/usr", &base) < 0 || !(base.f_flag & ST_RDONLY) || access("/../workspace", F_OK))
        return error_set(err, "the job's root did not take effect");
    if (init->workspace_fd < 0)
        init->workspace_fd = open(JOB_WORKSPACE, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return init->workspace_fd < 0 ? error_errno(err, "open " JOB_WORKSPACE) : 0;
}
