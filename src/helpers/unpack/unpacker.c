#include "helpers/unpack/unpacker.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/units.h"
#include "helpers/archive/reader.h"
#include "helpers/unpack/protocol.h"

#define TAR_BLOCK 512

struct input {
    int fd;
    char head[TAR_BLOCK]; /* read first, to tell the compression by */
    size_t head_size;
    struct archive_reader *inflater; /* or NULL */
    struct hasher hasher;            /* of the plain tar */
    uint64_t plain_size;
    struct error failure; /* which the tar's reader only sees as bytes that cannot be read */
};

static ssize_t read_raw(void *context, uint64_t offset, void *data, size_t size)
{
    struct input *input = context;
    size_t held = offset < input->head_size ? MIN(size, input->head_size - offset) : 0;
    if (held)
        memcpy(data, input->head + offset, held);
    ssize_t got = read_full(input->fd, (char *)data + held, size - held);
    return got < 0 ? error_errno(&input->failure, "read it") : got + (ssize_t)held;
}

static ssize_t read_plain(void *context, uint64_t offset, void *data, size_t size)
{
    struct input *input = context;
    ssize_t got = input->inflater
                      ? archive_reader_read(input->inflater, data, size, &input->failure)
                      : read_raw(input, offset, data, size);
    if (got > 0) {
        hasher_add(&input->hasher, data, (size_t)got);
        input->plain_size += (uint64_t)got;
    }
    return got;
}

static int send_bytes(int fd, const void *data, size_t size, struct error *err)
{
    return write_all(fd, data, size) < 0 ? error_errno(err, "pass an entry on") : 0;
}

static int send_member(struct archive_reader *tar, const struct archive_member *member, int out,
                       struct error *err)
{
    static char block[128 * KIB];
    const char *target = member->target ? member->target : "";
    uint64_t left = S_ISREG(member->mode) && !member->is_hard_link ? member->size : 0;
    struct unpacked_header header = {
        .kind = member->is_hard_link ? UNPACKED_HARD_LINK : UNPACKED_ENTRY,
        .mode = member->mode,
        .path_size = (uint32_t)strlen(member->name),
        .target_size = (uint32_t)strlen(target),
        .size = left,
        .modified = member->modified,
    };
    AUTO_BUFFER struct buffer start = { 0 };
    buffer_add(&start, &header, sizeof(header));
    buffer_format(&start, "%s%s", member->name, target);
    if (send_bytes(out, start.data, start.size, err) < 0)
        return -1;
    for (ssize_t got; left; left -= (uint64_t)got) {
        got = archive_reader_read(tar, block, (size_t)MIN(left, sizeof(block)), err);
        if (got == 0)
            return error_set(err, "%s ends early", member->name);
        if (got < 0 || send_bytes(out, block, (size_t)got, err) < 0)
            return -1;
    }
    return 0;
}

static int send_members(struct input *input, int out, struct error *err)
{
    const struct archive_source plain = { read_plain, input, 0, ARCHIVE_STREAM };
    AUTO_ARCHIVE_READER struct archive_reader *tar = archive_reader_open(&plain, ARCHIVE_TAR, err);
    if (!tar)
        return error_set(err, "it is not a tar archive, plain or under gzip, bzip2, xz or zstd");
    struct archive_member member;
    int more;
    while ((more = archive_reader_next(tar, &member, err)) > 0)
        if (send_member(tar, &member, out, err) < 0)
            break;
    if (more)
        return error_context(err, "the archive is cut short or damaged");
    /* The digest covers what follows the last member too. */
    char rest[TAR_BLOCK];
    while (read_plain(input, input->plain_size, rest, sizeof(rest)) > 0)
        continue;
    return 0;
}

/* ARCHIVE_TAR for none. */
static enum archive_kind compression_of(const struct input *input)
{
    unsigned kinds = archive_kinds(input->head, input->head_size);
    for (int kind = 0; !(kinds & 1U << ARCHIVE_TAR) && kind < ARCHIVE_KIND_COUNT; kind++)
        if (kinds & 1U << kind && archive_is_compression(kind))
            return kind;
    return ARCHIVE_TAR;
}

int unpacker_convert(int archive_fd, int entries_fd, struct error *err)
{
    struct input input = { .fd = archive_fd };
    const struct archive_source raw = { read_raw, &input, 0, ARCHIVE_STREAM };
    ssize_t got = read_full(archive_fd, input.head, sizeof(input.head));
    if (got <= 0)
        return got ? error_errno(err, "read it") : error_set(err, "it is empty");
    input.head_size = (size_t)got;
    hasher_start(&input.hasher);
    enum archive_kind kind = compression_of(&input);
    struct archive_member whole;
    AUTO_ARCHIVE_READER struct archive_reader *inflater =
        kind == ARCHIVE_TAR ? NULL : archive_reader_open(&raw, kind, err);
    if (kind != ARCHIVE_TAR && (!inflater || archive_reader_next(inflater, &whole, err) <= 0))
        return error_set(err, "the archive is empty, cut short or damaged");
    input.inflater = inflater;
    int result = send_members(&input, entries_fd, err);
    if (*input.failure.text)
        return error_set(err, "the archive is cut short or damaged: %s", input.failure.text);
    struct unpacked_header end = { .kind = UNPACKED_END };
    struct digest digest = hasher_digest(&input.hasher);
    if (result < 0 || send_bytes(entries_fd, &end, sizeof(end), err) < 0)
        return -1;
    return send_bytes(entries_fd, &digest, sizeof(digest), err);
}
