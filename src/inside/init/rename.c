/* An overlay in a user namespace cannot rename a folder of its lower layer. `mv` then copies it,
 * but `git mv` and os.rename() fail. So init hears of each rename first, and brings such a folder
 * to the upper layer. The job's own call then goes on.
 *
 * This enforces nothing. Init has only the job's rights, and leaves every file where it was. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "inside/init/init.h"

#define SPARE_NAME ".cordon-moving"

static int rename_unheard(int from_fd, const char *from, int to_fd, const char *to)
{
    return (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, RENAME_NOREPLACE, ASK_THE_KERNEL);
}

/* Setting a file's times copies it up. This is the part that can run out of room. */
static enum tree_step copy_up(void *context, const struct tree_entry *entry, struct error *err)
{
    const struct timespec times[] = { entry->status.st_atim, entry->status.st_mtim };
    (void)context;
    errno = entry->unlisted;
    if (entry->unlisted || utimensat(entry->parent_fd, entry->name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "copy %s", entry->path);
    return TREE_ENTER;
}

static int move_folder(int from_fd, const char *from, int to_fd, const char *to);

/* The kernel does not give a read-only folder another parent either. */
static int move_contents(int from_fd, int to_fd)
{
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_CLOSEDIR DIR *folder = folder_open(from_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        strings_add(&names, entry->d_name);
    if (errno)
        return -1;
    VECTOR_EACH (name, &names)
        if (rename_unheard(from_fd, *name, to_fd, *name) < 0 &&
            ((errno != EXDEV && errno != EACCES) || move_folder(from_fd, *name, to_fd, *name) < 0))
            return -1;
    return 0;
}

/* Makes a new folder, and moves the old one's contents there. After a failure they are moved back.
 */
static int move_folder(int from_fd, const char *from, int to_fd, const char *to)
{
    struct stat status;
    AUTO_CLOSE int old = open_beneath(from_fd, from, O_RDONLY | O_DIRECTORY, 0);
    if (old < 0 || fstat(old, &status) < 0 || mkdirat(to_fd, to, 0700) < 0)
        return -1;
    AUTO_CLOSE int new = open_beneath(to_fd, to, O_RDONLY | O_DIRECTORY, 0);
    if (new >= 0 && fchmod(old, status.st_mode | 0700) == 0 && move_contents(old, new) == 0 &&
        unlinkat(from_fd, from, AT_REMOVEDIR) == 0) {
        futimens(new, (struct timespec[]){ status.st_atim, status.st_mtim });
        return fchmod(new, status.st_mode & 07777);
    }
    int cause = errno;
    move_contents(new, old);
    fchmod(old, status.st_mode & 07777);
    unlinkat(to_fd, to, AT_REMOVEDIR);
    errno = cause;
    return -1;
}

/* Only a rename shows whether a folder can be renamed. Gives an errno for the job, or 0. */
static int make_movable(int parent_fd, const char *name)
{
    struct error err;
    if (rename_unheard(parent_fd, name, parent_fd, SPARE_NAME) < 0) {
        if (errno != EXDEV)
            return 0;
        AUTO_CLOSE int folder = open_beneath(parent_fd, name, O_RDONLY | O_DIRECTORY, 0);
        if (tree_walk(folder, copy_up, NULL, &err) < 0)
            return err.number == ENOSPC ? ENOSPC : 0;
        if (move_folder(parent_fd, name, parent_fd, SPARE_NAME) < 0)
            return 0;
    }
    return rename_unheard(parent_fd, SPARE_NAME, parent_fd, name) < 0 ? errno : 0;
}

/* A read that runs into a page which is not mapped is refused whole, so it goes page by page. */
static bool read_path(pid_t pid, uint64_t address, char path[PATH_MAX])
{
    for (size_t done = 0, size; done < PATH_MAX; done += size) {
        size = MIN(PATH_MAX - done, 4096 - (address + done) % 4096);
        struct iovec own = { path + done, size };
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        struct iovec theirs = { (void *)(uintptr_t)(address + done), size };
        if (process_vm_readv(pid, &own, 1, &theirs, 1, 0) != (ssize_t)size)
            return false;
        if (memchr(path + done, '\0', size))
            return true;
    }
    return false;
}

static bool is_on_overlay(const struct init *init, const struct stat *status)
{
    VECTOR_EACH (device, &init->overlays)
        if (*device == status->st_dev)
            return true;
    return false;
}

static int prepare_path(const struct init *init, pid_t pid, int start_fd, uint64_t address)
{
    char given[PATH_MAX];
    struct stat status;
    if (!read_path(pid, address, given))
        return 0;
    for (size_t end = strlen(given); end > 1 && given[end - 1] == '/';)
        given[--end] = '\0';
    AUTO_FREE char *path = *given == '/' ? xstrdup(given)
                           : start_fd == AT_FDCWD
                               ? xformat("/proc/%d/cwd/%s", pid, given)
                               : xformat("/proc/%d/fd/%d/%s", pid, start_fd, given);
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || !is_on_overlay(init, &status))
        return 0;
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = open(parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 ? 0 : make_movable(parent, path_name(path));
}

int rename_prepare(const struct init *init, const struct seccomp_notif *question)
{
    const __u64 *arguments = question->data.args;
    pid_t pid = (pid_t)question->pid;
    if (question->data.nr != SYS_renameat && question->data.nr != SYS_renameat2)
        return prepare_path(init, pid, AT_FDCWD, arguments[0]);
    int failure = prepare_path(init, pid, (int)arguments[0], arguments[1]);
    bool exchanges = question->data.nr == SYS_renameat2 && arguments[4] & RENAME_EXCHANGE;
    return failure || !exchanges ? failure
                                 : prepare_path(init, pid, (int)arguments[2], arguments[3]);
}
