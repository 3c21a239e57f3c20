#include "base/tree.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"

struct walk {
    tree_visitor *visit;
    void *context;
    struct error *err;
};

/* The listing is read whole and closed, so that a deep walk holds no buffers. */
static int list_names(int dir_fd, struct strings *names)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(dir_fd, ".");
    if (!folder)
        return -1;
    for (struct dirent *entry; (entry = folder_next(folder));)
        strings_add(names, entry->d_name);
    if (errno)
        return -1;
    strings_sort(names);
    return 0;
}

static enum tree_step visit_names(const struct walk *walk, int dir_fd, const char *path, int depth,
                                  const struct strings *names);

static enum tree_step enter(const struct walk *walk, struct tree_entry *entry, int depth)
{
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_CLOSE int fd = -1;
    errno = ENAMETOOLONG;
    if (depth < TREE_DEEPEST && strlen(entry->path) <= TREE_LONGEST_FOLDER)
        fd = open_beneath(entry->parent_fd, entry->name, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 && list_names(fd, &names) == 0)
        return visit_names(walk, fd, entry->path, depth + 1, &names);
    entry->unlisted = errno;
    return walk->visit(walk->context, entry, walk->err);
}

static enum tree_step visit_names(const struct walk *walk, int dir_fd, const char *path, int depth,
                                  const struct strings *names)
{
    VECTOR_EACH (name, names) {
        AUTO_FREE char *entry_path = path_join(path, *name);
        struct tree_entry entry = { .parent_fd = dir_fd, .name = *name, .path = entry_path };
        if (fstatat(dir_fd, *name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (errno == ENOENT)
                continue;
            return error_errno(walk->err, "look at %s", entry_path);
        }
        enum tree_step step = walk->visit(walk->context, &entry, walk->err);
        if (step == TREE_ENTER && S_ISDIR(entry.status.st_mode))
            step = enter(walk, &entry, depth);
        if (step == TREE_FAILED || step == TREE_STOP)
            return step;
    }
    return TREE_ENTER;
}

int tree_walk(int dir_fd, tree_visitor *visit, void *context, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    if (list_names(dir_fd, &names) < 0)
        return error_errno(err, "list the folder");
    struct walk walk = { visit, context, err };
    return visit_names(&walk, dir_fd, "", 0, &names) == TREE_FAILED ? -1 : 0;
}

/* Removes what it can at once, and lists the folders that hold something. */
static int remove_shallow(int dir_fd, struct strings *full)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(dir_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        const char *name = entry->d_name;
        if ((entry->d_type != DT_DIR && unlinkat(dir_fd, name, 0) == 0) ||
            unlinkat(dir_fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
            continue;
        if (errno != ENOTEMPTY || fchmodat(dir_fd, name, 0700, 0) < 0)
            return -1;
        strings_add(full, name);
    }
    return errno ? -1 : 0;
}

static int move_to(int *fd, const char *name)
{
    AUTO_CLOSE int from = *fd;
    *fd = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *fd < 0 ? -1 : 0;
}

/* It climbs back through "..", so it holds one descriptor at any depth. In `pending`, a slash
 * stands above the name of each folder that it is in. */
int tree_empty(int dir_fd)
{
    AUTO_STRINGS struct strings pending = { 0 };
    AUTO_CLOSE int fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || remove_shallow(fd, &pending) < 0)
        return -1;
    while (pending.count) {
        const char *top = pending.items[pending.count - 1];
        if (*top != '/') {
            strings_add(&pending, "/");
            if (move_to(&fd, top) < 0 || remove_shallow(fd, &pending) < 0)
                return -1;
            continue;
        }
        AUTO_FREE char *mark = pending.items[--pending.count];
        AUTO_FREE char *name = pending.items[--pending.count];
        if (move_to(&fd, "..") < 0 || unlinkat(fd, name, AT_REMOVEDIR) < 0)
            return -1;
    }
    return 0;
}

int tree_remove(int dir_fd, const char *name)
{
    if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    AUTO_CLOSE int fd = open_beneath(dir_fd, name, O_PATH | O_DIRECTORY, 0);
    return fd < 0 || tree_empty(fd) < 0 ? -1 : unlinkat(dir_fd, name, AT_REMOVEDIR);
}
