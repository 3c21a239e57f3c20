/* Fills the job's root in from an image. What is there already stays, and hides the image's. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "inside/init/init.h"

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

static bool is_empty(const char *place)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, place);
    return folder && !folder_next(folder) && !errno;
}

/* EEXIST where the job has something of its own. */
static int make_place(int folder_fd, const char *name, int type, const char *place)
{
    char target[PATH_MAX] = "";
    if (type == DT_LNK)
        return readlinkat(folder_fd, name, target, PATH_MAX - 1) < 0 ? -1 : symlink(target, place);
    return type == DT_DIR ? mkdir(place, 0755) : mknod(place, S_IFREG | 0444, 0);
}

static int type_of(int folder_fd, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    return fstatat(folder_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0
               ? -1
               : (int)IFTODT(status.st_mode);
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

/* Devices, FIFOs and sockets are left out. */
static int graft_entry(const struct init *init, int folder_fd, const struct dirent *entry,
                       const char *place, struct error *err)
{
    const char *name = entry->d_name;
    int type = type_of(folder_fd, entry);
    if (type < 0)
        return error_errno(err, "look at the image's /%s", place);
    if ((type != DT_DIR && type != DT_REG && type != DT_LNK) || is_the_jobs_own(init, place))
        return 0;
    bool taken = make_place(folder_fd, name, type, place) < 0;
    if (taken && errno != EEXIST)
        return error_errno(err, "make a place for the image's /%s", place);
    struct stat own;
    if (taken && (type != DT_DIR || lstat(place, &own) < 0 || !S_ISDIR(own.st_mode)))
        return 0;
    if (taken && !is_empty(place))
        return merge(init, folder_fd, name, place, err);
    if (type == DT_LNK)
        return 0;
    AUTO_FREE char *source = path_join(fd_path(folder_fd).text, name);
    if (mount(source, place, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "mount the image's /%s", place);
    return 0;
}

static int graft(const struct init *init, int folder_fd, const char *path, struct error *err)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_FREE char *place = path_join(path, entry->d_name);
        if (graft_entry(init, folder_fd, entry, place, err) < 0)
            return -1;
    }
    return errno ? error_errno(err, "list the image's /%s", path) : 0;
}

int step_image(struct init *init, const struct step *step, struct error *err)
{
    AUTO_CLOSE int root = serve_open_source(init, step, err);
    if (root < 0)
        return -1;
    if (step->header.flags & SERVE_HANDED && serve_attach(root, AT_FDCWD, IMAGE_STAGE) < 0)
        return error_errno(err, "take over the mount of the image");
    if (graft(init, root, "", err) < 0)
        return -1;
    /* Entering the root checks this folder, which the smallest images lack. */
    return mkdir("usr", 0755) < 0 && errno != EEXIST ? error_errno(err, "make /usr") : 0;
}
