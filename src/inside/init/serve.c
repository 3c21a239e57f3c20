/* Shows a host folder or file to the job.
 *
 * A read-only bind mount still lets the job connect to a socket or open a FIFO in it. An overlay
 * has inodes of its own, so it does not. The kernel refuses one over a folder that has mounts
 * beneath it, and over some file systems; such a folder is bound and scanned instead. */
#include <errno.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/confine/landlock.h"
#include "base/fd.h"
#include "base/kernel.h"
#include "base/path.h"
#include "base/tree.h"
#include "inside/init/init.h"

int step_source_device(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    init->source_device = step->header.number;
    return 0;
}

int serve_open_source(const struct init *init, const struct step *step, struct error *err)
{
    if (step->header.flags & SERVE_HANDED) {
        struct message_fds tree;
        return init_receive(&tree, 1, err) < 0 ? -1 : tree.fds[0];
    }
    AUTO_CLOSE int fd = open_canonical(step->second, O_PATH);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "open %s", step->second);
    mode_t expected = step->header.flags & SERVE_FOLDER ? S_IFDIR : S_IFREG;
    bool is_vetted = status.st_dev == init->source_device && status.st_ino == step->header.number;
    if ((status.st_mode & S_IFMT) != expected || !(is_vetted || step->header.flags & SERVE_TRUSTED))
        return error_set(err, "%s was replaced while the job was starting", step->second);
    return take_fd(&fd);
}

static int make_target(const struct step *step)
{
    if (step->header.flags & SERVE_FOLDER)
        return make_folders_beneath(AT_FDCWD, step->first, 0755);
    AUTO_FREE char *parent_path = path_parent(step->first);
    AUTO_CLOSE int parent = make_folders_beneath(AT_FDCWD, parent_path, 0755);
    if (parent < 0 ||
        (mknodat(parent, path_name(step->first), S_IFREG | 0444, 0) < 0 && errno != EEXIST))
        return -1;
    return open_beneath(parent, path_name(step->first), O_PATH, 0);
}

int serve_attach(int tree, int at, const char *path)
{
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | (*path ? 0 : MOVE_MOUNT_T_EMPTY_PATH);
    return (int)syscall(SYS_move_mount, tree, "", at, path, flags);
}

/* An overlay's layers must be mounted somewhere. */
static int stage(const struct init *init, int tree, bool is_folder)
{
    AUTO_FREE char *name = xformat("source-%u", init->served);
    int made = is_folder ? mkdirat(init->scratch_fd, name, 0700)
                         : mknodat(init->scratch_fd, name, S_IFREG | 0400, 0);
    return made < 0 ? -1 : serve_attach(tree, init->scratch_fd, name);
}

static int mount_overlay(const struct init *init, const struct step *step, int source, int target)
{
    AUTO_CLOSE int hiding = init->hidden.count ? hide_make_layer(init, source, step->first) : -1;
    if (init->hidden.count && hiding < 0)
        return -1;
    /* With nothing writable on top, an overlay needs two layers. */
    AUTO_FREE char *options =
        hiding < 0 ? xformat("lowerdir=%s:" EMPTY_FOLDER, fd_path(source).text)
                   : xformat("lowerdir=%s:%s", fd_path(hiding).text, fd_path(source).text);
    return mount("overlay", fd_path(target).text, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV,
                 options);
}

static int mount_bind(int source, int target)
{
    unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    struct mount_attr inert = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV };
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", whole, &inert, sizeof(inert)) < 0)
        return -1;
    return serve_attach(tree, target, "");
}

static enum tree_step refuse_channels(void *context, const struct tree_entry *entry,
                                      struct error *err)
{
    (void)context;
    mode_t mode = entry->status.st_mode;
    if (S_ISSOCK(mode) || S_ISFIFO(mode))
        return error_set(err, "%s is a %s", entry->path, S_ISSOCK(mode) ? "socket" : "FIFO");
    /* A folder that can be entered but not listed could hide a socket or a FIFO. */
    if (entry->unlisted && faccessat(entry->parent_fd, entry->name, X_OK, 0) == 0)
        return error_set(err, "%s cannot be searched for sockets", entry->path);
    return TREE_ENTER;
}

static int serve_by_bind(struct init *init, const struct step *step, int source, int target,
                         struct error *err)
{
    init->served_by_bind |= (uint64_t)1 << init->served;
    if (step->header.flags & SERVE_FOLDER && !(step->header.flags & SERVE_TRUSTED) &&
        tree_walk(source, refuse_channels, NULL, err) < 0) {
        error_context(err, "refused the mount %s, which no overlay can cover", step->second);
        return error_advise(err, "mount a narrower folder, or copy it with --in");
    }
    if (mount_bind(source, target) < 0)
        return error_errno(err, "mount %s at /%s", step->second, step->first);
    if (hide_in_bind(init, step->first) < 0) {
        error_errno(err, "hide the credential files in the mount %s", step->second);
        return error_advise(err, "move them out of it, or mount a narrower folder");
    }
    return 0;
}

int step_serve(struct init *init, const struct step *step, struct error *err)
{
    bool is_folder = step->header.flags & SERVE_FOLDER;
    if (init->served >= MOST_SERVED)
        return error_set(err, "too many mounts; mount a folder that holds several of them");
    AUTO_CLOSE int source = serve_open_source(init, step, err);
    if (source < 0)
        return -1;
    if (step->header.flags & SERVE_HANDED && stage(init, source, is_folder) < 0)
        return error_errno(err, "take over the mount of %s", step->second);
    AUTO_CLOSE int target = make_target(step);
    if (target < 0) {
        error_errno(err, "make /%s for the mount %s", step->first, step->second);
        return error_advise(err, "give it a place of its own with --mount PATH:/opt/NAME");
    }
    if (step->header.flags & SERVE_WRITABLE) {
        init->served++;
        strings_add(&init->writable, step->first);
        return mount_bind(source, target) < 0 ? error_errno(err, "mount /%s", step->first) : 0;
    }
    /* An overlay makes every first look-up slower. The base system is root's, and goes without one
     * where Landlock keeps the job from its sockets, and from writing to its FIFOs. */
    bool guarded =
        step->header.flags & SERVE_TRUSTED && landlock_version() >= LANDLOCK_GUARDS_SOCKETS;
    bool covered = is_folder && !guarded && !(step->header.flags & SERVE_NESTED) &&
                   mount_overlay(init, step, source, target) == 0;
    if (!covered && serve_by_bind(init, step, source, target, err) < 0)
        return -1;
    strings_free(&init->hidden);
    init->served++;
    return 0;
}
