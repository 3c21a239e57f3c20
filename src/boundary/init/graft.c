/* Fills the job's root in from an image. What is there already stays, and hides the image's. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "boundary/init/init.h"

/* Where a handed image waits. Like STAGE, every Linux has it, and it goes with the host's tree. */
#define IMAGE_STAGE "/proc/driver"

static bool is_the_jobs_own(const struct init *init, const char *place)
{
    VECTOR_EACH (path, &init->writable)
        if (strcmp(*path, place) == 0)
            return true;
    return !strcmp(place, "dev") || !strcmp(place, "proc") || !strcmp(place, "sys");
}

static bool holds_writable(const struct init *init, const char *place)
{
    VECTOR_EACH (path, &init->writable)
        if (path_within(*path, place))
            return true;
    return false;
}

static bool is_empty(int folder_fd, const char *name)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, name);
    return folder && !folder_next(folder) && !errno;
}

/* Devices, FIFOs and sockets are left out. Half of a root's folders are empty, and need no mount.
 */
static int show(int folder_fd, const char *name, mode_t mode, const char *place)
{
    char target[PATH_MAX] = "";
    if (S_ISLNK(mode))
        return readlinkat(folder_fd, name, target, PATH_MAX - 1) < 0 ? -1 : symlink(target, place);
    if (!S_ISDIR(mode) && !S_ISREG(mode))
        return 0;
    if ((S_ISDIR(mode) ? mkdir(place, 0755) : mknod(place, S_IFREG | 0444, 0)) < 0)
        return -1;
    if (S_ISDIR(mode) && is_empty(folder_fd, name))
        return 0;
    AUTO_FREE char *source = path_join(fd_path(folder_fd).text, name);
    return mount(source, place, NULL, MS_BIND, NULL);
}

static int graft(const struct init *init, int folder_fd, const char *path, struct error *err);

/* One overlay is quicker than a mount for each entry, but it would hide the mounts beneath it, and
 * not every kernel has it. */
static int merge(const struct init *init, int folder_fd, const char *name, const char *place,
                 struct error *err)
{
    AUTO_CLOSE int theirs = open_beneath(folder_fd, name, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int own = open_beneath(AT_FDCWD, place, O_PATH | O_DIRECTORY, 0);
    if (theirs < 0 || own < 0)
        return error_errno(err, "open the image's /%s", place);
    AUTO_FREE char *layers = xformat("lowerdir=%s:%s", fd_path(own).text, fd_path(theirs).text);
    if (!holds_writable(init, place) &&
        mount("overlay", place, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, layers) == 0)
        return 0;
    return graft(init, theirs, place, err);
}

static int graft_entry(const struct init *init, int folder_fd, const char *name, const char *place,
                       struct error *err)
{
    struct stat theirs, own;
    if (fstatat(folder_fd, name, &theirs, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "look at the image's /%s", place);
    if (lstat(place, &own) == 0) {
        if (!S_ISDIR(own.st_mode) || !S_ISDIR(theirs.st_mode) || is_the_jobs_own(init, place))
            return 0;
        if (rmdir(place) < 0)
            return merge(init, folder_fd, name, place, err);
    }
    if (show(folder_fd, name, theirs.st_mode, place) < 0)
        return error_errno(err, "mount the image's /%s", place);
    return 0;
}

static int graft(const struct init *init, int folder_fd, const char *path, struct error *err)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_FREE char *place = path_join(path, entry->d_name);
        if (graft_entry(init, folder_fd, entry->d_name, place, err) < 0)
            return -1;
    }
    return errno ? error_errno(err, "list the image's /%s", path) : 0;
}

int step_image(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int root = serve_open_source(step, err);
    if (root < 0)
        return -1;
    if (step->header.flags & SERVE_HANDED && serve_attach(root, AT_FDCWD, IMAGE_STAGE) < 0)
        return error_errno(err, "take over the mount of the image");
    if (graft(init, root, "", err) < 0)
        return -1;
    /* Entering the root checks this folder, which the smallest images lack. */
    return mkdir("usr", 0755) < 0 && errno != EEXIST ? error_errno(err, "make /usr") : 0;
}
