#include "base/tree.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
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
    if (depth < TREE_DEEPEST && strlen(entry->path) + NAME_MAX + 2 < PATH_MAX)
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

struct removal {
    int top_fd;
    unsigned long lifted;
};

/* A folder that lies too deep moves to the top for the next round, so descriptors stay few. */
static int lift(struct removal *removal, int dir_fd, const char *name)
{
    for (;;) {
        char lifted[32];
        snprintf(lifted, sizeof(lifted), "deep-%lu", removal->lifted++);
        if (renameat2(dir_fd, name, removal->top_fd, lifted, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return -1;
    }
}

static int remove_contents(struct removal *removal, int dir_fd, const char *path, int depth)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(dir_fd, path);
    if (!folder)
        return -1;
    int fd = dirfd(folder);
    for (struct dirent *entry; (entry = folder_next(folder));) {
        const char *name = entry->d_name;
        if (entry->d_type != DT_DIR && unlinkat(fd, name, 0) == 0)
            continue;
        if (unlinkat(fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
            continue;
        if (errno != ENOTEMPTY || fchmodat(fd, name, 0700, 0) < 0)
            return -1;
        if (depth >= 32 ? lift(removal, fd, name) < 0
                        : remove_contents(removal, fd, name, depth + 1) < 0 ||
                              unlinkat(fd, name, AT_REMOVEDIR) < 0)
            return -1;
    }
    return errno ? -1 : 0;
}

int tree_empty(int dir_fd)
{
    struct removal removal = { .top_fd = dir_fd };
    for (;;) {
        unsigned long before = removal.lifted;
        if (remove_contents(&removal, dir_fd, ".", 0) < 0)
            return -1;
        if (removal.lifted == before)
            return 0;
    }
}

int tree_remove(int dir_fd, const char *name)
{
    if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    AUTO_CLOSE int fd = open_beneath(dir_fd, name, O_PATH | O_DIRECTORY, 0);
    return fd < 0 || tree_empty(fd) < 0 ? -1 : unlinkat(dir_fd, name, AT_REMOVEDIR);
}
