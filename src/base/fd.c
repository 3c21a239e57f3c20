#include "base/fd.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void close_folder(DIR **folder)
{
    int saved = errno;
    if (*folder)
        closedir(*folder);
    *folder = NULL;
    errno = saved;
}

bool is_readable(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

int write_patiently(int fd, const void *data, size_t size, int patience_ms)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0) {
            done += (size_t)wrote;
        } else if (errno == EAGAIN && !poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, patience_ms)) {
            errno = ETIMEDOUT;
            return -1;
        } else if (errno != EAGAIN && errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int write_all(int fd, const void *data, size_t size)
{
    return write_patiently(fd, data, size, -1);
}

ssize_t read_full(int fd, void *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

int read_all(int fd, size_t most, struct buffer *out)
{
    for (size_t total = 0;;) {
        size_t step = total < 4096 ? 4096 : total;
        ssize_t got = read_full(fd, buffer_reserve(out, step), step);
        buffer_commit(out, got < 0 ? 0 : (size_t)got);
        if (got < 0)
            return -1;
        total += (size_t)got;
        if (total > most) {
            errno = EFBIG;
            return -1;
        }
        if ((size_t)got < step)
            return 0;
    }
}

int read_file(int dir_fd, const char *path, size_t most, struct buffer *out)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -1 : read_all(fd, most, out);
}

int replace_file(int dir_fd, const char *name, const void *data, size_t size)
{
    AUTO_FREE char *draft = xformat(".%s", name);
    AUTO_CLOSE int fd =
        openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && write_all(fd, data, size) == 0 && fsync(fd) == 0 &&
        renameat(dir_fd, draft, dir_fd, name) == 0)
        return fsync(dir_fd);
    int failure = errno;
    unlinkat(dir_fd, draft, 0);
    errno = failure;
    return -1;
}

int read_number(int dir_fd, const char *path, uint64_t *value)
{
    char text[32] = "", *end;
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return -1;
    *value = strtoull(text, &end, 10);
    if (end == text) {
        errno = EINVAL;
        return -1;
    }
    return 0;
}

int write_setting(int dir_fd, const char *path, const char *value)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, value, strlen(value));
}

int memory_file(const char *name, const void *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
    return fd < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1
                                                                                 : take_fd(&fd);
}

int stamp_file(int dir_fd, const char *name, uint64_t modified_ns)
{
    struct timespec times[2] = {
        { .tv_nsec = UTIME_NOW },
        { (time_t)(modified_ns / 1000000000), (long)(modified_ns % 1000000000) },
    };
    return *name ? utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW) : futimens(dir_fd, times);
}

/* Another name for the file moves its change time too, so then there is no telling. */
bool written_since_stamp(const struct stat *status)
{
    const struct timespec *changed = &status->st_ctim, *accessed = &status->st_atim;
    return status->st_nlink == 1 &&
           (changed->tv_sec != accessed->tv_sec ? changed->tv_sec > accessed->tv_sec
                                                : changed->tv_nsec > accessed->tv_nsec);
}

DIR *folder_open(int dir_fd, const char *path)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder)
        take_fd(&fd);
    return folder;
}

struct dirent *folder_next(DIR *folder)
{
    struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(folder);
    } while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}
