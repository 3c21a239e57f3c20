/* The inspector: judges one file by its content and name together. It runs confined, and cannot
 * open anything. It may crash or stall, which holds the file as uninspected. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "supervisor/gate/protocol.h"

#define SUBJECT_HEAD ((size_t)64 << 10)

/* A file, or a member of an archive. */
struct subject {
    const char *name; /* its own path: in the release, or in its archive */
    bool is_member;
    const char *head; /* its first SUBJECT_HEAD bytes or all of them, with a NUL after */
    size_t head_size;
    /* The rest is set only once a format has claimed it. Use the two calls below. */
    uint64_t size;
    const char *bytes; /* all of it if it is in memory, with a NUL after; else NULL */
    int fd;
    uint64_t offset;
};

/* A file as a subject, whose head holds until the next call. False if it cannot be read. */
bool subject_open(struct subject *subject, const char *path, int fd);
/* Like pread(): short only at the end, -1 on failure. */
ssize_t subject_read(const struct subject *subject, uint64_t offset, void *data, size_t size);
/* All of it with a NUL after, using `storage` if it must. NULL if it is larger than `most`. */
const char *subject_load(const struct subject *subject, size_t most, struct buffer *storage);
/* Whether the name ends in one of these, such as ".html .htm", in any case. */
bool subject_named(const struct subject *subject, const char *extensions);
/* Whether these bytes stand at that place of the head. */
bool subject_has(const struct subject *subject, size_t offset, const char *magic, size_t size);

struct inspection {
    struct inspect_reply reply;
    struct budget budget;        /* what is left, as this file is inflated */
    unsigned depth;              /* archives around the subject */
    struct buffer where;         /* "inner.zip: a.html: ", which goes before each detail */
    int original_fd;             /* what the file was before the job, or -1 */
    struct known_dangers *known; /* what its original had already; or NULL */
    int spool_fd;
    uint64_t spooled;
    uint64_t unreported; /* bytes since the latest heartbeat */
    void (*heartbeat)(void);
};

/* Only the first finding of each kind is kept. A detail names the construct and its place, such as
 * "<script> on line 12", and never a credential's value. */
void inspection_find(struct inspection *inspection, enum finding_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool inspection_found(const struct inspection *inspection, enum finding_kind kind);
/* Counts work, so that a long file is not taken for a stall. */
void inspection_progress(struct inspection *inspection, uint64_t bytes);
/* Charges inflated bytes and entries. False, with a bomb finding, if they pass the budget. */
bool inspection_spend(struct inspection *inspection, uint64_t bytes, uint64_t entries);
/* The same answer for sizes that are only declared; nothing is charged. */
bool inspection_affords(struct inspection *inspection, uint64_t bytes, uint64_t entries);

/* Fills `data` as far as it can: less only at the end, -1 on failure (which adds a finding). */
typedef ssize_t member_reader(void *context, void *data, size_t size);

void inspect_file(struct inspection *inspection, const char *path, int fd);
/* Gives a member's content and name the same rules as a file's. The reader charges the budget. */
void inspect_member(struct inspection *inspection, const char *name, member_reader *read,
                    void *context);

/* Every format that claims a subject inspects it, so a file that is two things is judged as both.
 * `claims` sees only the name and the head, for every file, so it is quick. */
struct format {
    bool (*claims)(const struct subject *subject);
    void (*inspect)(struct inspection *inspection, const struct subject *subject);
};

/* One file each; the table is in formats.c. */
extern const struct format format_machine_code, format_package, format_html, format_xml,
    format_notebook, format_table, format_image, format_office, format_archive, format_pdf,
    format_git_settings, format_git_state, format_git_object;

/* These need shared libraries that are slow to load, so only cordon-gate-full has them. In
 * cordon-gate they ask for the file to be sent there (without_libraries.c). */
void inspect_with_libarchive(struct inspection *inspection, const struct subject *subject);
void inspect_with_qpdf(struct inspection *inspection, const struct subject *subject);
void inspect_git_object(struct inspection *inspection, const struct subject *subject);
/* Writes the archive's members to `pipe_fd`, as protocol.h says. Adds a finding if it is none. */
void unpack_with_libarchive(struct inspection *inspection, const struct subject *subject,
                            int pipe_fd);
