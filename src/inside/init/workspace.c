/* Mounts folders of the host that the job writes to, and overlays on those that it must not. */
#include <errno.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "inside/init/init.h"

static int make_in_scratch(const struct init *init, const char *name)
{
    return make_folders_beneath(init->scratch_fd, name, 0755);
}

/* An overlay's layers must be mounted somewhere, and a handed one is not yet. */
static int attach_source(const struct init *init, const struct step *step, const char *name,
                         struct error *err)
{
    AUTO_CLOSE int source = serve_open_source(init, step, err);
    if (source < 0)
        return -1;
    AUTO_CLOSE int place = make_in_scratch(init, name);
    if (place < 0 || (step->header.flags & SERVE_HANDED
                          ? serve_attach(source, place, "")
                          : mount(fd_path(source).text, fd_path(place).text, NULL, MS_BIND, NULL)))
        return error_errno(err, "mount %s", step->second);
    return 0;
}

int step_host_folder(struct init *init, const struct step *step, struct error *err)
{
    return attach_source(init, step, step->first, err);
}

int step_inputs(struct init *init, const struct step *step, struct error *err)
{
    init->workspace_fd = make_in_scratch(init, step->first);
    return init->workspace_fd < 0 ? error_errno(err, "make the job's workspace") : 0;
}

/* Without these the kernel still mounts the overlay, which then cannot replace a folder. */
static bool has_user_attributes(int folder_fd)
{
    static const char name[] = "user.cordon";
    struct fd_path path = fd_path(folder_fd);
    return setxattr(path.text, name, "", 0, 0) == 0 && removexattr(path.text, name) == 0;
}

/* The layer that hides files goes on the disk if the upper one does, so that all three are likely
 * to share a device. In memory it must not take of the job's inodes. `volatile` leaves out every
 * sync, since the upper layer never outlives a crash. */
static int mount_layer(const struct init *init, const struct step *step, const char *source,
                       const char *name)
{
    const char *beside = path_within(step->first, ON_DISK) ? ON_DISK "/" : "";
    AUTO_FREE char *work_name = xformat("%s%s-work", beside, name);
    AUTO_FREE char *hiding_name = xformat("%s%s-hiding", *beside ? beside : "view/", name);
    AUTO_CLOSE int lower = open_beneath(init->scratch_fd, source, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int upper = make_in_scratch(init, step->first);
    AUTO_CLOSE int work = make_in_scratch(init, work_name);
    AUTO_CLOSE int hiding = make_in_scratch(init, hiding_name), place = make_in_scratch(init, name);
    if (lower < 0 || upper < 0 || work < 0 || hiding < 0 || place < 0 ||
        !has_user_attributes(work) || hide_fill_layer(init, lower, hiding) < 0)
        return -1;
    AUTO_FREE char *options =
        xformat("lowerdir=%s:%s,upperdir=%s,workdir=%s,userxattr,volatile", fd_path(hiding).text,
                fd_path(lower).text, fd_path(upper).text, fd_path(work).text);
    if (mount("workspace", fd_path(place).text, "overlay", MS_NOSUID | MS_NODEV | MS_NOATIME,
              options) < 0)
        return -1;
    return open_beneath(init->scratch_fd, name, O_RDONLY | O_DIRECTORY, 0);
}

/* The first look at a folder that both layers have moves its change time, and tar would take that
 * for a change. */
static enum tree_step look_up_folder(void *overlay, const struct tree_entry *entry,
                                     struct error *err)
{
    struct stat status;
    (void)err;
    if (S_ISDIR(entry->status.st_mode))
        fstatat(*(const int *)overlay, entry->path, &status, AT_SYMLINK_NOFOLLOW);
    return TREE_ENTER;
}

static bool share_device(const struct init *init, const char *first, const char *second)
{
    struct stat a, b;
    return fstatat(init->scratch_fd, first, &a, 0) == 0 &&
           fstatat(init->scratch_fd, second, &b, 0) == 0 && a.st_dev == b.st_dev;
}

/* Where there can be no overlay, the supervisor copies the folder instead. */
int step_layer(struct init *init, const struct step *step, struct error *err)
{
    AUTO_FREE char *name = xformat(OVERLAY_NAME, (unsigned)init->overlays.count);
    AUTO_FREE char *source = xformat("view/%s-source", name);
    struct stat status;
    if (attach_source(init, step, source, err) < 0)
        return -1;
    AUTO_CLOSE int overlay = mount_layer(init, step, source, name);
    bool is_mounted = overlay >= 0 && fstat(overlay, &status) == 0;
    AUTO_CLOSE int refresh = (int)syscall(SYS_fspick, overlay, "", PICK_ITSELF);
    AUTO_CLOSE int upper = open_beneath(init->scratch_fd, step->first, O_RDONLY | O_DIRECTORY, 0);
    strings_free(&init->hidden);
    if (is_mounted) {
        *VECTOR_ADD(&init->overlays) = status.st_dev;
        tree_walk(upper, look_up_folder, &overlay, &(struct error){ 0 });
    }
    struct report report = { .kind = REPORT_LAYER,
                             .value = share_device(init, source, step->first) };
    struct message_fds fds = { { overlay, refresh }, is_mounted ? 1 + (refresh >= 0) : 0 };
    if (init_report(report, &fds) < 0)
        return error_errno(err, "report to the supervisor");
    return 0;
}

int step_place(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int source = open_beneath(init->scratch_fd, step->second, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int place = make_folders_beneath(AT_FDCWD, step->first, 0755);
    if (source < 0 || place < 0 ||
        mount(fd_path(source).text, fd_path(place).text, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "mount /%s", step->first);
    strings_add(&init->writable, step->first);
    return 0;
}

int step_fixed_text(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int text = open_beneath(init->view_fd, "fixed", O_WRONLY | O_CREAT | O_EXCL, 0444);
    if (text < 0 || write_all(text, step->second, step->header.second_size) < 0 ||
        (mknod(step->first, S_IFREG | 0444, 0) < 0 && errno != EEXIST))
        return error_errno(err, "write /%s", step->first);
    AUTO_CLOSE int place = open_beneath(AT_FDCWD, step->first, O_PATH, 0);
    if (place < 0 || mount(fd_path(text).text, fd_path(place).text, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "mount /%s", step->first);
    return 0;
}
