#include "supervisor/workspace/screening.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/parallel.h"
#include "base/host/staging.h"
#include "base/path.h"
#include "base/units.h"

#define FOLDER "screened"
#define SHARE 256
#define LARGEST (256 * MIB)

/* Followed by a path and a kind, each with its NUL. What was only seen has an empty kind. The file
 * ends with the digest of all that. */
struct note {
    uint64_t inode, changed_ns;
};

static void add_note(struct screening *screening, struct note note, const char *path,
                     const char *kind)
{
    screening->stamp += note.changed_ns;
    buffer_add(&screening->notes, &note, sizeof(note));
    buffer_add(&screening->notes, path, strlen(path) + 1);
    buffer_add(&screening->notes, kind, strlen(kind) + 1);
}

void screening_note_seen(struct screening *screening, const char *path, int fd)
{
    struct stat status = { 0 };
    screening->is_unsure |=
        fstat(fd, &status) < 0 || time_ns(status.st_ctim) / 1000000 + SETTLED_MS > clock_wall_ms();
    add_note(screening, (struct note){ status.st_ino, time_ns(status.st_ctim) }, path, "");
}

void screening_note_found(struct screening *screening, const char *path, const char *kind)
{
    add_note(screening, (struct note){ 0 }, path, kind);
}

void screening_save(const struct screening *screening, const struct state *state, struct digest key)
{
    struct error unused;
    const struct buffer *notes = &screening->notes;
    struct digest digest = digest_of(notes->data, notes->size);
    AUTO_CLOSE int folder = screening->is_unsure ? -1 : state_folder(state, FOLDER, &unused);
    AUTO_STAGED struct staged file = NOT_STAGED;
    if (folder >= 0 && staged_create(&file, folder, 0600) >= 0 &&
        write_all(file.fd, notes->data, notes->size) == 0 &&
        write_all(file.fd, &digest, sizeof(digest)) == 0)
        staged_commit(&file, folder, digest_hex(key).text, true);
}

struct comparison {
    int folder_fd;
    VECTOR(const char *) notes;
    atomic_bool differs;
};

static void compare(void *context, size_t number)
{
    struct comparison *comparison = context;
    const char *stored = comparison->notes.items[number], *path = stored + sizeof(struct note);
    struct note note;
    struct stat status;
    memcpy(&note, stored, sizeof(note));
    if (!path[strlen(path) + 1] && !comparison->differs &&
        (fstatat(comparison->folder_fd, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
         status.st_ino != note.inode || time_ns(status.st_ctim) != note.changed_ns))
        comparison->differs = true;
}

bool screening_recall(struct screening *screening, const struct state *state, struct digest key,
                      int folder_fd, screening_finder *find, void *context)
{
    AUTO_FREE char *name = path_join(FOLDER, digest_hex(key).text);
    AUTO_BUFFER struct buffer notes = { 0 };
    if (read_file(state->fd, name, LARGEST, &notes) < 0 || notes.size <= sizeof(struct digest))
        return false;
    const char *end = notes.data + notes.size - sizeof(struct digest);
    struct digest digest = digest_of(notes.data, (size_t)(end - notes.data));
    if (memcmp(&digest, end, sizeof(digest)) != 0)
        return false;
    struct comparison comparison = { folder_fd };
    uint64_t stamp = 0;
    for (const char *at = notes.data; at < end; at += strlen(at) + 1) {
        struct note note;
        memcpy(&note, at, sizeof(note));
        stamp += note.changed_ns;
        *VECTOR_ADD(&comparison.notes) = at;
        at += sizeof(struct note) + strlen(at + sizeof(struct note)) + 1;
    }
    in_parallel(comparison.notes.count, SHARE, compare, &comparison);
    VECTOR_EACH (note, &comparison.notes) {
        const char *path = *note + sizeof(struct note), *kind = path + strlen(path) + 1;
        if (*kind && !comparison.differs)
            find(context, path, kind);
    }
    free(comparison.notes.items);
    if (comparison.differs)
        return false;
    screening->notes = notes;
    screening->stamp = stamp;
    notes = (struct buffer){ 0 };
    return true;
}
