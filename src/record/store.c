#include "record/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/tree.h"
#include "base/units.h"
#include "formats/json_text.h"
#include "record/pause.h"

static const struct bounds {
    const char *folder;
    unsigned days;
    uint64_t bytes;
} bounds[] = {
    { "quarantine", 1, 4 * GIB },
    { "records", 30, 256 * MIB },
    { "releases", 365, 256 * MIB },
    /* By age alone: a key that went early would let its job run again. */
    { "keys", 30, UINT64_MAX / 2 },
};

struct job_id job_id_new(uint64_t wall_ms)
{
    unsigned long long random = 0;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        abort();
    struct timestamp stamp = clock_timestamp(wall_ms);
    const char *at = stamp.text;
    struct job_id id;
    snprintf(id.text, sizeof(id.text), "%.4s%.2s%.2s-%.2s%.2s%.2s-%010llx", at, at + 5, at + 8,
             at + 11, at + 14, at + 17, random & 0xffffffffff);
    return id;
}

bool job_id_valid(const char *text)
{
    return strlen(text) == 26 && strspn(text, "0123456789abcdef-") == 26;
}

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

struct stored_file {
    char *name;
    time_t modified;
    uint64_t bytes;
};

struct stored_files {
    struct stored_file *items;
    size_t count, capacity;
};

static enum tree_step list_file(void *context, const struct tree_entry *entry, struct error *err)
{
    (void)err;
    struct stored_files *files = context;
    if (S_ISREG(entry->status.st_mode))
        *VECTOR_ADD(files) = (struct stored_file){ xstrdup(entry->name), entry->status.st_mtime,
                                                   (uint64_t)entry->status.st_blocks * 512 };
    return TREE_SKIP;
}

static int newest_first(const void *first, const void *second)
{
    const struct stored_file *a = first, *b = second;
    return a->modified != b->modified ? (a->modified > b->modified ? -1 : 1)
                                      : strcmp(b->name, a->name);
}

static int oldest_first(const void *first, const void *second)
{
    return -newest_first(first, second);
}

/* In a pause the old files are evidence: none ages, the room is doubled, and the newest go first.
 */
static size_t prune_folder(const struct state *state, const struct bounds *limit)
{
    AUTO_CLOSE int fd = openat(state->fd, limit->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stored_files files = { 0 };
    struct error ignored;
    bool paused = pause_is_on(state);
    if (fd >= 0 && tree_walk(fd, list_file, &files, &ignored) == 0 && files.count)
        qsort(files.items, files.count, sizeof(*files.items), paused ? oldest_first : newest_first);
    time_t oldest = paused ? 0 : (time_t)(clock_wall_ms() / 1000) - (time_t)limit->days * 86400;
    uint64_t total = 0;
    size_t removed = 0;
    VECTOR_EACH (file, &files) {
        total += file->bytes;
        if (file->modified < oldest || (total > limit->bytes << paused && file != files.items))
            removed += unlinkat(fd, file->name, 0) == 0;
        free(file->name);
    }
    free(files.items);
    return removed;
}

size_t store_prune(const struct state *state)
{
    size_t removed = 0;
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
        removed += prune_folder(state, &bounds[i]);
    return removed;
}

void store_prune_quarantine(const struct state *state)
{
    prune_folder(state, &bounds[0]);
}

void store_renew_quarantine(const struct state *state)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, bounds[0].folder);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        utimensat(dirfd(folder), entry->d_name, NULL, AT_SYMLINK_NOFOLLOW);
}
