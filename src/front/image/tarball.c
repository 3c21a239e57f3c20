#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "base/units.h"
#include "front/image/sources.h"
#include "helpers/unpack/protocol.h"

#define STOPPED "the unpacker stopped before the end of the archive"

static int read_name(int fd, size_t size, char name[PATH_MAX], struct error *err)
{
    if (size >= PATH_MAX)
        return error_set(err, "a name in it is longer than %d bytes", PATH_MAX - 1);
    name[size] = '\0';
    return read_full(fd, name, size) == (ssize_t)size ? 0 : error_set(err, STOPPED);
}

static int take_entry(struct root_writer *writer, int fd, const struct unpacked_header *header,
                      struct error *err)
{
    char path[PATH_MAX], target[PATH_MAX];
    if (read_name(fd, header->path_size, path, err) < 0 ||
        read_name(fd, header->target_size, target, err) < 0)
        return -1;
    struct root_entry entry = { .path = path,
                                .target = target,
                                .mode = header->mode,
                                .is_hard_link = header->kind == UNPACKED_HARD_LINK,
                                .size = header->size,
                                .modified = header->modified };
    return root_write(writer, &entry, fd, err);
}

int root_from_stream(struct root_writer *writer, int stream_fd, struct digest *digest,
                     struct error *err)
{
    struct unpacked_header header = { 0 };
    while (read_full(stream_fd, &header, sizeof(header)) == sizeof(header) &&
           (header.kind == UNPACKED_ENTRY || header.kind == UNPACKED_HARD_LINK))
        if (take_entry(writer, stream_fd, &header, err) < 0)
            return -1;
    if (header.kind != UNPACKED_END ||
        read_full(stream_fd, digest, sizeof(*digest)) != sizeof(*digest))
        return error_set(err, STOPPED);
    return 0;
}

/* The helper's own word is the better reason, where it left one. */
static void take_complaint(int fd, struct error *err)
{
    char text[512] = "";
    if (read_full(fd, text, sizeof(text) - 1) > 0)
        error_set(err, "%s", text);
}

int root_from_tarball(struct root_writer *writer, int fd, struct digest *digest, struct error *err)
{
    int entries[2] = { -1, -1 }, complaints[2] = { -1, -1 };
    bool piped = pipe2(entries, O_CLOEXEC) == 0 && pipe2(complaints, O_CLOEXEC) == 0;
    AUTO_CLOSE int stream = entries[0], complaint = complaints[0];
    AUTO_CLOSE int helper = piped ? helper_spawn((const char *[]){ "cordon-unpack", NULL }, NULL,
                                                 (int[]){ fd, entries[1], complaints[1] }, 3, err)
                                  : error_errno(err, "make a pipe");
    close_fd(&entries[1]);
    close_fd(&complaints[1]);
    if (helper < 0)
        return -1;
    fcntl(stream, F_SETPIPE_SZ, (int)MIB);
    struct stat status;
    writer->source_fd = fd;
    writer->source_size =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    int result = root_from_stream(writer, stream, digest, err);
    writer->source_size = 0;
    process_signal(helper, SIGKILL);
    process_wait(helper, -1);
    if (result < 0 && (err->number == ENODATA || strcmp(err->text, STOPPED) == 0))
        take_complaint(complaint, err);
    return result;
}
