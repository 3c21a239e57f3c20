/* The two things that are done with an archive's members: inspecting and unpacking. */
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "helpers/inspect/archive.h"
#include "supervisor/gate/autorun.h"
#include "supervisor/gate/git_paths.h"

#define CHUNK ((size_t)64 << 10)

/* The inspector confines itself first thing in main(), and can load no locale after that. */
__attribute__((constructor)) static void prepare(void)
{
    archive_reader_prepare();
}

static bool inspect_one(struct inspection *inspection, const struct member_visitor *visitor,
                        const struct archive_member *member, member_reader *read, void *context)
{
    (void)visitor;
    judge_member_type(inspection, member);
    const char *autorun = member->target ? autorun_kind(member->name, !member->is_hard_link ||
                                                                          git_holds(member->name))
                                         : NULL;
    if (autorun)
        member_find(inspection, FINDING_AUTORUN, member->name, autorun);
    /* Bytes can hide in an entry that calls itself a folder. */
    if (member->size || (S_ISREG(member->mode) && !member->target))
        inspect_member(inspection, member->name, read, context);
    return true;
}

void inspect_with_libarchive(struct inspection *inspection, const struct subject *subject)
{
    static const struct member_visitor visitor = { inspect_one, .sees_leftovers = true };
    unsigned kinds = subject_archive_kinds(subject);
    for (enum archive_kind kind = 0; kind < ARCHIVE_KIND_COUNT; kind++)
        if (kinds & 1U << kind)
            walk_archive(inspection, subject, kind, &visitor);
}

static bool send_header(int pipe_fd, const struct archive_member *member)
{
    const char *target = member->target ? member->target : "";
    const struct member_header header = { member->mode, member->is_hard_link,
                                          (uint32_t)strlen(member->name),
                                          (uint32_t)strnlen(target, PATH_MAX) };
    return header.target_size < PATH_MAX && write_all(pipe_fd, &header, sizeof(header)) == 0 &&
           write_all(pipe_fd, member->name, header.name_size) == 0 &&
           write_all(pipe_fd, target, header.target_size) == 0;
}

static bool send_chunk(int pipe_fd, const char *data, uint32_t size)
{
    return write_all(pipe_fd, &size, sizeof(size)) == 0 && write_all(pipe_fd, data, size) == 0;
}

static bool unpack_one(struct inspection *inspection, const struct member_visitor *visitor,
                       const struct archive_member *member, member_reader *read, void *context)
{
    static char chunk[CHUNK];
    /* The supervisor judges all that a header can tell it. */
    if (member->has_capabilities)
        judge_member_type(inspection, member);
    if (member->is_hard_link && member->size)
        member_find(inspection, FINDING_UNINSPECTED, member->name,
                    "a hard link that has bytes of its own");
    if (!send_header(visitor->fd, member))
        return false;
    ssize_t got = S_ISREG(member->mode) && !member->target ? (ssize_t)CHUNK : 0;
    while (got == (ssize_t)CHUNK && (got = read(context, chunk, CHUNK)) > 0)
        if (!send_chunk(visitor->fd, chunk, (uint32_t)got))
            return false;
    return got >= 0 && send_chunk(visitor->fd, chunk, 0);
}

void unpack_with_libarchive(struct inspection *inspection, const struct subject *subject,
                            int pipe_fd)
{
    const struct member_visitor visitor = { unpack_one, .fd = pipe_fd };
    unsigned kinds = subject_archive_kinds(subject);
    if (kinds)
        walk_archive(inspection, subject, (enum archive_kind)(ffs((int)kinds) - 1), &visitor);
    else
        inspection_find(inspection, FINDING_UNINSPECTED, "it is no archive that cordon reads");
}
