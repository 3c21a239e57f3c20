#include "inside/guest/machine.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "inside/bridge/share.h"
#include "supervisor/boundary/protocol.h"
#include "supervisor/boundary/vm/boot_files.h"

#define SHARE "/share"
#define CGROUPS "/sys/fs/cgroup"
#define DEVICE_PATIENCE_MS 60000

static const struct {
    const char *type, *path;
} kernel_mounts[] = {
    { "devtmpfs", "/dev" },
    { "proc", "/proc" },
    { "sysfs", "/sys" },
    { "cgroup2", CGROUPS },
};

/* What the owner of a cgroup must be able to write. */
static const char *const delegated[] = {
    CGROUPS,
    CGROUPS "/cgroup.procs",
    CGROUPS "/cgroup.subtree_control",
};

static int make_place(const char *path)
{
    return mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : 0;
}

/* pivot_root() refuses to leave the kernel's first mount, but not a second mount of its files. */
static int leave_first_mount(struct error *err)
{
    if (chmod("/", 0755) < 0 || make_place("/root") < 0 ||
        mount("/", "/root", NULL, MS_BIND, NULL) < 0 || chdir("/root") < 0 ||
        mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 || chdir("/") < 0)
        return error_errno(err, "make the guest's root");
    return 0;
}

static int mount_kernel_folders(struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(kernel_mounts); i++) {
        const char *type = kernel_mounts[i].type, *path = kernel_mounts[i].path;
        if (make_place(path) < 0 || mount(type, path, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
            return error_errno(err, "mount the guest's %s", path);
    }
    return 0;
}

/* The port's name has the number of its device, which depends on whether there is a disk. */
static int open_port(void)
{
    AUTO_CLOSEDIR DIR *devices = folder_open(AT_FDCWD, "/dev");
    for (struct dirent *entry; devices && (entry = folder_next(devices));)
        if (starts_with(entry->d_name, "vport") && ends_with(entry->d_name, "p1"))
            return openat(dirfd(devices), entry->d_name, O_RDWR | O_CLOEXEC);
    return -1;
}

/* The driver hears of the port a moment after it is loaded, and then that the host is there. Until
 * that, a read would look like the channel's end. */
static int open_channel(struct error *err)
{
    AUTO_CLOSE int fd = -1;
    for (uint64_t end = clock_steady_ms() + DEVICE_PATIENCE_MS; clock_steady_ms() < end;
         sleep_ms(1)) {
        if (fd < 0)
            fd = open_port();
        if (fd >= 0 && poll(&(struct pollfd){ .fd = fd }, 1, 0) == 0)
            return take_fd(&fd);
    }
    return error_set(err, "the guest's serial port did not appear");
}

int machine_boot(struct error *err)
{
    if (leave_first_mount(err) < 0 || mount_kernel_folders(err) < 0 ||
        machine_load_modules(MODULES_FOR_BOOT, err) < 0)
        return -1;
    return open_channel(err);
}

static int mount_image(struct error *err)
{
    if (machine_load_modules(MODULES_FOR_DISK, err) < 0)
        return -1;
    if (make_place(MACHINE_IMAGE) < 0 ||
        mount("/dev/vda", MACHINE_IMAGE, "erofs", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) < 0)
        return error_errno(err, "mount the image's disk");
    return 0;
}

static int mount_share(int stream_fd, struct error *err)
{
    if (make_place(SHARE) < 0)
        return error_errno(err, "make the guest's " SHARE);
    if (machine_load_modules(MODULES_FOR_SHARE, err) < 0)
        return -1;
    return machine_mount_share(SHARE, stream_fd, err);
}

/* Makes /NAME what it is on the host: a link, a folder, or nothing. */
static int mirror(const char *name)
{
    AUTO_FREE char *source = path_join(SHARE, name), *path = xformat("/%s", name);
    char target[PATH_MAX] = "";
    if (readlink(source, target, sizeof(target) - 1) > 0)
        return symlink(target, path);
    if (errno != EINVAL)
        return errno == ENOENT ? 0 : -1;
    return make_place(path) < 0 ? -1 : mount(source, path, NULL, MS_BIND, NULL);
}

static int mirror_system(struct error *err)
{
    for (const char *const *name = share_system_names; *name; name++)
        if (mirror(*name) < 0)
            return error_errno(err, "show the guest the host's /%s", *name);
    return 0;
}

/* Root stays as the saved user, for machine_halt(). No program that is executed inherits it. */
static int become_user(struct error *err)
{
    if (write_setting(AT_FDCWD, "/proc/sys/kernel/modules_disabled", "1") < 0 && errno != ENOENT)
        return error_errno(err, "close the guest's kernel to modules");
    for (size_t i = 0; i < ARRAY_LEN(delegated); i++)
        if (chown(delegated[i], JOB_UID, JOB_UID) < 0 || chmod(delegated[i], 0755) < 0)
            return error_errno(err, "delegate the guest's %s", delegated[i]);
    /* A process that cannot be dumped may not write its child's map of users. */
    if (setresgid(JOB_UID, JOB_UID, JOB_UID) < 0 || setresuid(JOB_UID, JOB_UID, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 1) < 0)
        return error_errno(err, "give up root in the guest");
    return 0;
}

int machine_furnish(const struct machine_needs *needs, struct error *err)
{
    if ((needs->share_fd >= 0 && mount_share(needs->share_fd, err) < 0) ||
        (needs->image ? mount_image(err) : mirror_system(err)) < 0 ||
        (needs->network && machine_load_modules(MODULES_FOR_NETWORK, err) < 0))
        return -1;
    /* The guest is little larger than the limit. An allocation that it refused outright would fail
     * the job with no word of that limit. */
    if (write_setting(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1") < 0)
        return error_errno(err, "let the guest's kernel overcommit memory");
    return become_user(err);
}

/* The raw call changes the user of this thread alone. */
int machine_enter_network(int network_fd, struct error *err)
{
    int entered = syscall(SYS_setresuid, -1, 0, -1) < 0 ? -1 : setns(network_fd, CLONE_NEWNET);
    if (syscall(SYS_setresuid, -1, JOB_UID, -1) < 0 || entered < 0)
        return error_errno(err, "enter the job's network in the guest");
    return 0;
}

/* If that fails, the kernel panics at the end of PID 1, which ends QEMU too. */
void machine_halt(void)
{
    if (syscall(SYS_setresuid, -1, 0, -1) == 0)
        reboot(RB_POWER_OFF);
    _exit(1);
}
