#include "base/host/staging.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/fd.h"

#define ADVANCE_BYTES ((uint64_t)8 << 20)

static void choose_temporary(struct staged *staged)
{
    unsigned long long random = 0;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        abort();
    if (staged->draft)
        snprintf(staged->temporary, sizeof(staged->temporary), "%s", staged->draft);
    else
        snprintf(staged->temporary, sizeof(staged->temporary), ".cordon-%016llx", random);
}

/* NFS and some FUSE file systems have no nameless files. */
int staged_create(struct staged *staged, int folder_fd, mode_t mode)
{
    *staged = (struct staged){ .folder_fd = folder_fd };
    if (folder_fd == IN_MEMORY)
        return staged->fd = memfd_create("output", MFD_CLOEXEC);
    staged->fd = openat(staged->folder_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    if (staged->fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return staged->fd;
    choose_temporary(staged);
    staged->fd =
        openat(staged->folder_fd, staged->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return staged->fd;
}

int nameless_file(int folder_fd)
{
    AUTO_STAGED struct staged staged = NOT_STAGED;
    staged_create(&staged, folder_fd, 0600);
    return take_fd(&staged.fd);
}

static int write_block(int fd, const char *block, size_t size, bool is_last)
{
    if (!is_last && !block[0] && memcmp(block, block + 1, size - 1) == 0)
        return lseek(fd, (off_t)size, SEEK_CUR) < 0 ? -1 : 0;
    return write_all(fd, block, size);
}

int copy_hashed(const struct copy_source *source, int fd, struct digest *digest)
{
    char block[65536];
    struct hasher hasher;
    hasher_start(&hasher);
    for (uint64_t done = 0, told = 0; done < source->size;) {
        errno = ENODATA;
        ssize_t got = pread(source->fd, block, (size_t)MIN(source->size - done, sizeof(block)),
                            (off_t)(source->offset + done));
        if (got <= 0)
            return -1;
        done += (uint64_t)got;
        if (!source->known)
            hasher_add(&hasher, block, (size_t)got);
        if (write_block(fd, block, (size_t)got, done == source->size) < 0)
            return -1;
        if (source->advance && (done - told >= ADVANCE_BYTES || done == source->size)) {
            if (!source->advance(source->context, done - told)) {
                errno = ECANCELED;
                return -1;
            }
            told = done;
        }
    }
    *digest = source->known ? *source->known : hasher_digest(&hasher);
    /* NFS and FUSE report a full disk only when the file is closed. */
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -1 : close(copy);
}

int staged_copy(struct staged *staged, int folder_fd, const struct copy_source *source, mode_t mode,
                struct digest *digest)
{
    return staged_create(staged, folder_fd, mode) < 0 ? -1
                                                      : copy_hashed(source, staged->fd, digest);
}

int staged_link(struct staged *staged, int folder_fd, const char *target)
{
    staged->folder_fd = folder_fd;
    choose_temporary(staged);
    return symlinkat(target, folder_fd, staged->temporary);
}

/* The short way takes a capability, or Linux 6.10. */
static int give_name(const struct staged *staged, int folder_fd, const char *name)
{
    int result = linkat(staged->fd, "", folder_fd, name, AT_EMPTY_PATH);
    if (result == 0 || errno == EEXIST)
        return result;
    return linkat(AT_FDCWD, fd_path(staged->fd).text, folder_fd, name, AT_SYMLINK_FOLLOW);
}

int staged_commit(struct staged *staged, int folder_fd, const char *name, bool replace)
{
    if (!*staged->temporary && !replace)
        return give_name(staged, folder_fd, name);
    if (!*staged->temporary) {
        choose_temporary(staged);
        if (give_name(staged, staged->folder_fd, staged->temporary) < 0)
            return -1;
    }
    if (renameat2(staged->folder_fd, staged->temporary, folder_fd, name,
                  replace ? 0 : RENAME_NOREPLACE) == 0) {
        *staged->temporary = '\0';
        return 0;
    }
    /* NFS cannot rename without replacing, but it can link. */
    return errno == EINVAL ? linkat(staged->folder_fd, staged->temporary, folder_fd, name, 0) : -1;
}

void staged_discard(struct staged *staged)
{
    int saved = errno;
    if (*staged->temporary)
        unlinkat(staged->folder_fd, staged->temporary, 0);
    close_fd(&staged->fd);
    *staged = NOT_STAGED;
    errno = saved;
}
