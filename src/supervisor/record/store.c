#include "supervisor/record/store.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/host_variables.h"
#include "base/units.h"

static const struct bounds {
    const char *folder;
    unsigned days;
    uint64_t bytes;
} bounds[] = {
    /* By age alone: these have a cap of their own, at which they take nothing more. */
    { "quarantine", CHANGES_KEPT_DAYS, UINT64_MAX / 2 },
    { "undo", CHANGES_KEPT_DAYS, UINT64_MAX / 2 },
    { "records", 30, 256 * MIB },
    { "releases", 365, 256 * MIB },
    { "printed", 30, GIB },
    { PROJECTS_FOLDER, 365, UINT64_MAX / 2 },
    /* By age alone: a key that went early would let its job run again. */
    { "keys", 30, UINT64_MAX / 2 },
};

int record_store(const struct state *state, const char *id, const char *text, size_t size,
                 struct error *err)
{
    AUTO_CLOSE int records = state_folder(state, "records", err);
    if (records < 0)
        return -1;
    AUTO_FREE char *draft = xformat(".%s", id), *name = xformat("%s.json", id);
    int fd = openat(records, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write_all(fd, text, size) == 0;
    if (written && close(take_fd(&fd)) == 0 && renameat(records, draft, records, name) == 0)
        return 0;
    error_errno(err, "write the record of job %s", id);
    close_fd(&fd);
    unlinkat(records, draft, 0);
    return state_advise(state, err);
}

json_t *record_read(const struct state *state, const char *id)
{
    AUTO_FREE char *path = xformat("records/%s.json", id);
    return json_read_file(state->fd, path);
}

bool record_exists(const struct state *state, const char *id)
{
    AUTO_FREE char *path = xformat("records/%s.json", id);
    return faccessat(state->fd, path, F_OK, 0) == 0;
}

void record_discard_draft(const struct state *state, const char *id)
{
    AUTO_FREE char *path = xformat("records/.%s", id);
    unlinkat(state->fd, path, 0);
}

/* One pass remembers about this many of the files that would go first, so that a long batch's
 * memory does not grow with its records. */
#define SHORTLIST 4096

struct stored_file {
    char *name;
    time_t modified;
    uint64_t bytes;
};

struct pruning {
    int fd;
    bool paused;
    time_t oldest; /* that may stay */
    uint64_t bytes;
    size_t files, removed;
    VECTOR(struct stored_file) shortlist;
};

static int first_to_go(const void *first, const void *second, void *paused)
{
    const struct stored_file *a = first, *b = second;
    int by_age = a->modified != b->modified ? (a->modified < b->modified ? -1 : 1)
                                            : strcmp(a->name, b->name);
    return *(bool *)paused ? -by_age : by_age;
}

static void shorten(struct pruning *pruning, size_t count)
{
    if (count && pruning->shortlist.count)
        qsort_r(pruning->shortlist.items, pruning->shortlist.count, sizeof(struct stored_file),
                first_to_go, &pruning->paused);
    while (pruning->shortlist.count > count)
        free(pruning->shortlist.items[--pruning->shortlist.count].name);
}

/* Removes what is too old, and counts the rest. */
static void take_stock(struct pruning *pruning)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(pruning->fd, ".");
    struct stat status;
    pruning->bytes = pruning->files = 0;
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        if (fstatat(pruning->fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (status.st_mtime < pruning->oldest) {
            pruning->removed += unlinkat(pruning->fd, entry->d_name, 0) == 0;
            continue;
        }
        uint64_t bytes = (uint64_t)status.st_blocks * 512;
        pruning->bytes += bytes;
        pruning->files++;
        *VECTOR_ADD(&pruning->shortlist) =
            (struct stored_file){ xstrdup(entry->d_name), status.st_mtime, bytes };
        if (pruning->shortlist.count == 2 * (size_t)SHORTLIST)
            shorten(pruning, SHORTLIST);
    }
    shorten(pruning, SHORTLIST);
}

/* The last file stays, however large. Says whether another pass is needed, and would help. */
static bool make_room(struct pruning *pruning, uint64_t room)
{
    size_t before = pruning->removed;
    VECTOR_EACH (file, &pruning->shortlist) {
        if (pruning->bytes <= room || pruning->files == 1)
            break;
        pruning->removed += unlinkat(pruning->fd, file->name, 0) == 0;
        pruning->bytes -= file->bytes;
        pruning->files--;
    }
    shorten(pruning, 0);
    return pruning->bytes > room && pruning->removed > before;
}

/* In a pause the old files are evidence: none ages, the room is doubled, and the newest go first.
 */
static struct pruning prune_folder(const struct state *state, const struct bounds *limit)
{
    AUTO_CLOSE int fd = openat(state->fd, limit->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct pruning pruning = { .fd = fd, .paused = pause_is_on(state) };
    if (!pruning.paused)
        pruning.oldest = (time_t)(clock_wall_ms() / 1000) - (time_t)limit->days * 86400;
    do
        take_stock(&pruning);
    while (make_room(&pruning, limit->bytes << pruning.paused));
    free(pruning.shortlist.items);
    return pruning;
}

size_t store_prune(const struct state *state)
{
    size_t removed = 0;
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
        removed += prune_folder(state, &bounds[i]).removed;
    return removed;
}

/* A batch's worker comes here many times a minute, with a folder that is full. */
void store_prune_sparingly(const struct state *state)
{
    static uint64_t next_ms;
    uint64_t began = clock_steady_ms();
    if (began < next_ms)
        return;
    store_prune(state);
    next_ms = began + 50 * (clock_steady_ms() - began);
}

uint64_t store_prune_folder(const struct state *state, const char *folder)
{
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
        if (strcmp(bounds[i].folder, folder) == 0)
            return prune_folder(state, &bounds[i]).bytes;
    abort();
}

/* The fraction of a second keeps their order: it grows with the time that each had. */
void store_renew_changes(const struct state *state)
{
    time_t now = (time_t)(clock_wall_ms() / 1000);
    struct stat status;
    for (size_t i = 0; i < 2; i++) {
        AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, bounds[i].folder);
        for (struct dirent *entry; folder && (entry = folder_next(folder));) {
            if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            int64_t age_ms = (now - status.st_mtime) * 1000 - status.st_mtim.tv_nsec / 1000000;
            if (age_ms <= 1000)
                continue;
            struct timespec renewed = { now - 2, 999999999 - (long)MIN(age_ms, 999999999) };
            utimensat(dirfd(folder), entry->d_name, (struct timespec[]){ renewed, renewed },
                      AT_SYMLINK_NOFOLLOW);
        }
    }
}
