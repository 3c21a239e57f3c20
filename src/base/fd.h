/* Descriptors and small files. Failure is -1 with errno set; the caller adds the context. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/buffer.h"

#define AUTO_CLOSE __attribute__((cleanup(close_fd), unused))
#define AUTO_CLOSEDIR __attribute__((cleanup(close_folder)))

/* Both leave errno alone, and the variable empty. */
void close_fd(int *fd);
void close_folder(DIR **folder);

/* Moves a descriptor out of a variable, most often an AUTO_CLOSE one. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Whether a read would not wait. False for -1. */
bool is_readable(int fd);

/* Writes all the bytes. If the descriptor is non-blocking, it waits for room. */
int write_all(int fd, const void *data, size_t size);
/* The same, but ETIMEDOUT once it has taken nothing for `patience_ms`. */
int write_patiently(int fd, const void *data, size_t size, int patience_ms);
/* Less than `size` only at the end of the file. */
ssize_t read_full(int fd, void *data, size_t size);
/* Appends what is left of `fd`. More than `most` bytes is EFBIG. */
int read_all(int fd, size_t most, struct buffer *out);
int read_file(int dir_fd, const char *path, size_t most, struct buffer *out);
/* It appears whole or not at all, and is on the disk. Only its owner can read it. */
int replace_file(int dir_fd, const char *name, const void *data, size_t size);
/* The decimal number that a file starts with. */
int read_number(int dir_fd, const char *path, uint64_t *value);
/* One write to a file that exists, as /proc and cgroups want it. */
int write_setting(int dir_fd, const char *path, const char *value);

/* A file in memory that holds these bytes, open at its start. */
int memory_file(const char *name, const void *data, size_t size);

/* Sets the modification time of a file or a link. It also sets the access time to now, so that it
 * equals the change time. An empty name stands for `dir_fd` itself. */
int stamp_file(int dir_fd, const char *name, uint64_t modified_ns);
/* Whether the file was written, or its times were set, after stamp_file(). Always false for a file
 * with several names. */
bool written_since_stamp(const struct stat *status);

/* A listing with its own descriptor. folder_next() leaves out "." and "..", and at the end gives
 * NULL with errno 0. */
DIR *folder_open(int dir_fd, const char *path);
struct dirent *folder_next(DIR *folder);

/* "/proc/self/fd/N" */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);
