#include "inside/leftovers.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"

#define PATIENCE_MS 2000
/* For one that has yet to open its file. On a busy machine the looks take longer. */
#define OPENING_LOOKS 50
#define OPENING_MS 200
/* A look takes the processes one by one, so it can miss two that take turns. */
#define IDLE_LOOKS 5

static const char *next_number(DIR *folder)
{
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (isdigit((unsigned char)*entry->d_name))
            return entry->d_name;
    return NULL;
}

static void read_start(int process_fd, const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(process_fd, path, O_RDONLY | O_CLOEXEC);
    memset(text, 0, size);
    read_full(fd, text, size - 1);
}

static bool writes_in(int process_fd, const char *workspace)
{
    AUTO_CLOSEDIR DIR *fds = folder_open(process_fd, "fd");
    for (const char *fd; (fd = next_number(fds));) {
        char path[PATH_MAX] = "", facts[128];
        struct stat status;
        if (readlinkat(dirfd(fds), fd, path, sizeof(path) - 1) < 0 ||
            !path_within(path, workspace) || fstatat(dirfd(fds), fd, &status, 0) < 0 ||
            !S_ISREG(status.st_mode) || !status.st_nlink)
            continue;
        AUTO_FREE char *name = path_join("fdinfo", fd);
        read_start(process_fd, name, facts, sizeof(facts));
        const char *flags = strstr(facts, "flags:");
        if (flags && strtoul(flags + strlen("flags:"), NULL, 8) & O_ACCMODE)
            return true;
    }
    return false;
}

/* A pipe can be full with each of its pages half used. */
static bool waits_for_its_reader(int process_fd)
{
    struct stat status;
    if (fstatat(process_fd, "fd/1", &status, 0) < 0 || !S_ISFIFO(status.st_mode))
        return false;
    AUTO_CLOSE int output = openat(process_fd, "fd/1", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int unread = 0;
    return output >= 0 && ioctl(output, FIONREAD, &unread) == 0 &&
           unread > fcntl(output, F_GETPIPE_SZ) / 2;
}

/* A VM has the host's files through FUSE, and one that waits for them is shown as asleep. */
static bool waits_for_a_file(int threads_fd, const char *thread)
{
    char place[64];
    AUTO_FREE char *name = path_join(thread, "wchan");
    read_start(threads_fd, name, place, sizeof(place));
    return strstr(place, "request_wait_answer") || strstr(place, "fuse_simple_request");
}

static bool is_at_work(int process_fd)
{
    if (waits_for_its_reader(process_fd))
        return true;
    AUTO_CLOSEDIR DIR *threads = folder_open(process_fd, "task");
    for (const char *thread; (thread = next_number(threads));) {
        char facts[64];
        AUTO_FREE char *name = path_join(thread, "stat");
        read_start(dirfd(threads), name, facts, sizeof(facts));
        const char *state = strrchr(facts, ')');
        if ((state && state[1] && (state[2] == 'R' || state[2] == 'D')) ||
            waits_for_a_file(dirfd(threads), thread))
            return true;
    }
    return false;
}

bool leftovers_are_busy(struct leftovers *leftovers)
{
    bool any_writes = false, any_works = false;
    if (!*leftovers->workspace || kill(-1, 0) < 0)
        return false;
    AUTO_CLOSEDIR DIR *all = folder_open(AT_FDCWD, "/proc");
    for (const char *pid; !(any_writes && any_works) && (pid = next_number(all));) {
        AUTO_CLOSE int process =
            strcmp(pid, "1") == 0 ? -1 : openat(dirfd(all), pid, O_PATH | O_CLOEXEC);
        any_writes = any_writes || (process >= 0 && writes_in(process, leftovers->workspace));
        any_works = any_works || (process >= 0 && is_at_work(process));
    }
    uint64_t now = clock_steady_ms();
    if (!leftovers->began_ms)
        leftovers->began_ms = now;
    leftovers->idle_looks = any_works ? 0 : leftovers->idle_looks + 1;
    if (leftovers->idle_looks >= IDLE_LOOKS)
        return false;
    if (!any_writes)
        return any_works &&
               (++leftovers->looks < OPENING_LOOKS || now - leftovers->began_ms < OPENING_MS);
    leftovers->are_cut = any_works && now - leftovers->began_ms >= PATIENCE_MS;
    return !leftovers->are_cut;
}
