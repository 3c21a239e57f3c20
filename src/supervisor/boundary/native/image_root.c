/* A root that is an image's, with nothing of the host's system in it. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/native/native.h"

/* Nothing can be made in the image's folders once they are mounted. */
static int make_place(struct feed *feed, int root_fd, const struct path_grant *grant,
                      struct error *err)
{
    const char *place = grant->target + 1;
    AUTO_CLOSE int there = open_beneath(root_fd, place, O_PATH, 0);
    if (there >= 0)
        return 0;
    if (errno != ENOENT)
        return error_set(err,
                         "the image has a link or a file on the way to %s; give the mount a place "
                         "of its own with --mount PATH:/opt/NAME",
                         grant->target);
    for (const char *slash = place; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *above = xstrndup(place, (size_t)(slash - place));
        feed_text(feed, STEP_FOLDER, above, NULL);
    }
    feed_text(feed, grant->is_folder ? STEP_FOLDER : STEP_TEXT, place, NULL);
    return 0;
}

int native_lay_out_image(struct native *native, struct error *err)
{
    const struct boundary_order *order = &native->boundary.order;
    char *root = order->image->root;
    AUTO_CLOSE int root_fd = open_canonical(root, O_PATH | O_DIRECTORY);
    struct stat status;
    if (root_fd < 0 || fstat(root_fd, &status) < 0)
        return error_errno(err, "open the image's root %s", root);
    struct statvfs disk;
    if (fstatvfs(root_fd, &disk) == 0 && disk.f_flag & ST_NOEXEC)
        return error_set(err,
                         "image %s is on a file system that is mounted noexec; set CORDON_IMAGES "
                         "to a folder on another, and import it there",
                         root);
    VECTOR_EACH (grant, &order->plan->mounts)
        if (make_place(&native->boundary.feed, root_fd, grant, err) < 0)
            return -1;
    struct step_header step = { STEP_IMAGE, SERVE_FOLDER, status.st_ino, 0, 0 };
    const struct path_grant whole = { .given = root,
                                      .source = root,
                                      .is_folder = true,
                                      .device = status.st_dev,
                                      .inode = status.st_ino };
    if (native_hand_mount(native, &whole, &step, err) < 0)
        return -1;
    feed_step(&native->boundary.feed, step, NULL, root);
    VECTOR_EACH (path, &order->hidden_in_system) {
        bool is_folder = fstatat(root_fd, *path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                         S_ISDIR(status.st_mode);
        struct step_header cover = { .kind = STEP_BIND,
                                     .number = is_folder ? BIND_HIDE : BIND_OVER };
        feed_step(&native->boundary.feed, cover, *path + 1, "/dev/null");
    }
    return 0;
}
