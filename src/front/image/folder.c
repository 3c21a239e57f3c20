#include <errno.h>
#include <limits.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/tree.h"
#include "front/image/sources.h"

struct copy {
    struct root_writer *writer;
    json_t *first_names; /* of the files that have several, by inode */
};

/* A root that has been used for a chroot often has /proc and /dev mounted still. */
static bool is_mount_point(const struct tree_entry *entry)
{
    struct statx status;
    return statx(entry->parent_fd, entry->name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static const char *earlier_name(const struct copy *copy, const struct tree_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode) || entry->status.st_nlink < 2)
        return NULL;
    AUTO_FREE char *key =
        xformat("%jx:%jx", (uintmax_t)entry->status.st_dev, (uintmax_t)entry->status.st_ino);
    const char *name = json_field(copy->first_names, key);
    if (!name)
        json_object_set_new(copy->first_names, key, json_string_nocheck(entry->path));
    return name;
}

static enum tree_step copy_entry(void *context, const struct tree_entry *entry, struct error *err)
{
    const struct copy *copy = context;
    mode_t mode = entry->status.st_mode;
    char target[PATH_MAX] = "";
    const char *earlier = earlier_name(copy, entry);
    AUTO_CLOSE int fd = -1;
    errno = entry->unlisted;
    if (entry->unlisted ||
        (S_ISLNK(mode) && readlinkat(entry->parent_fd, entry->name, target, PATH_MAX - 1) < 0) ||
        (S_ISREG(mode) &&
         (fd = open_beneath(entry->parent_fd, entry->name, O_RDONLY | O_NONBLOCK, 0)) < 0)) {
        error_errno(err, "read %s", entry->path);
        return err->number == EACCES ? error_advise(err, "have its owner pack the folder with tar")
                                     : TREE_FAILED;
    }
    struct root_entry copied = { .path = entry->path,
                                 .target = earlier ? earlier : target,
                                 .mode = mode,
                                 .is_hard_link = earlier != NULL,
                                 .size = (uint64_t)entry->status.st_size,
                                 .modified = entry->status.st_mtime };
    if (root_write(copy->writer, &copied, fd, err) < 0)
        return TREE_FAILED;
    return S_ISDIR(mode) && is_mount_point(entry) ? TREE_SKIP : TREE_ENTER;
}

int root_from_folder(struct root_writer *writer, int folder_fd, struct error *err)
{
    json_auto_t *first_names = json_object();
    return tree_walk(folder_fd, copy_entry, &(struct copy){ writer, first_names }, err);
}
