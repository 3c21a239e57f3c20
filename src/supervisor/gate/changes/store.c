#include "supervisor/gate/changes/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <time.h>

#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/gate/changes/attributes.h"

#define DEFAULT_CAP (16 * GIB)
/* What a line of the index is charged, so that their number is capped too. */
#define LINE_BYTES 512

struct file_name {
    char text[64];
};

const char *store_folder_name(enum change_store store)
{
    return store == STORE_WAITING ? "quarantine" : "undo";
}

/* From the state folder. */
static struct file_name path_of(enum change_store store, const char *id, const char *ending)
{
    struct file_name name;
    snprintf(name.text, sizeof(name.text), "%s/%.31s.%s", store_folder_name(store), id, ending);
    return name;
}

static struct file_name own_path(const struct change_set *set, const char *ending)
{
    return path_of(set->store, set->id.text, ending);
}

static struct job_id free_id(const struct state *state, enum change_store store, struct job_id id)
{
    bool is_free = *id.text &&
                   faccessat(state->fd, path_of(store, id.text, "json").text, F_OK, 0) &&
                   faccessat(state->fd, path_of(store, id.text, "data").text, F_OK, 0);
    return is_free ? id : job_id_new(clock_wall_ms());
}

/* Nothing expires during a pause, so the cap is doubled. */
static int read_cap(const struct state *state, uint64_t *cap, struct error *err)
{
    const char *given = getenv(CHANGES_CAP_VARIABLE);
    *cap = DEFAULT_CAP;
    if (given && *given && amount_parse(given, UNIT_BYTES, cap, err) < 0)
        return error_context(err, CHANGES_CAP_VARIABLE);
    *cap <<= pause_is_on(state);
    return 0;
}

static int no_room(enum change_store store, uint64_t cap, struct error *err)
{
    error_set(err,
              "%s would pass its cap (%s); make room with cordon changes and cordon discard ID, or "
              "raise " CHANGES_CAP_VARIABLE,
              store == STORE_WAITING ? "what waits" : "what is kept for undo",
              amount_format(cap, UNIT_BYTES).text);
    err->number = EDQUOT;
    return -1;
}

int change_store_check(const struct state *state, bool needs_room, struct error *err)
{
    uint64_t cap;
    if (read_cap(state, &cap, err) < 0)
        return -1;
    if (needs_room && store_prune_folder(state, store_folder_name(STORE_WAITING)) >= cap)
        return no_room(STORE_WAITING, cap, err);
    return 0;
}

bool change_store_has_room(const struct state *state, enum change_store store, uint64_t bytes)
{
    uint64_t cap;
    struct error unused;
    return read_cap(state, &cap, &unused) == 0 &&
           store_prune_folder(state, store_folder_name(store)) + bytes < cap;
}

static int attach(struct change_set *set, const struct state *state, enum change_store store,
                  struct error *err)
{
    set->state = state;
    set->store = store;
    set->taken = UINT64_MAX;
    const char *given = getenv(CHANGES_CAP_VARIABLE);
    set->cap_is_default = !given || !*given;
    if (read_cap(state, &set->cap, err) < 0)
        return -1;
    return (set->store_fd = state_folder(state, store_folder_name(store), err)) < 0 ? -1 : 0;
}

int change_set_begin(struct change_set *set, const struct state *state, enum change_store store,
                     struct error *err)
{
    set->id = free_id(state, store, set->job);
    set->is_new = true;
    if (!*set->job.text)
        set->job = set->id;
    return attach(set, state, store, err);
}

static bool has_room(struct change_set *set, uint64_t size)
{
    if (set->taken == UINT64_MAX) {
        set->taken = store_prune_folder(set->state, store_folder_name(set->store));
        /* A job on a disk can write more than the whole cap, and its work must not be lost. */
        if (set->cap_is_default && set->taken < set->cap)
            set->cap = UINT64_MAX / 2;
    }
    bool fits = size < set->cap && set->taken + size + LINE_BYTES <= set->cap;
    set->met_cap |= !fits;
    return fits;
}

static int cannot_write(const struct change_set *set, struct error *err)
{
    error_errno(err, "write to %s/%s", set->state->path, store_folder_name(set->store));
    return state_advise(set->state, err);
}

static int open_data(struct change_set *set)
{
    if (set->data_fd < 0)
        set->data_fd = openat(set->state->fd, own_path(set, "data").text,
                              O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return set->data_fd;
}

int change_set_add_data(struct change_set *set, const char *path, const struct copy_source *source,
                        struct file_state *state, struct error *err)
{
    if (!has_room(set, source->size))
        return no_room(set->store, set->cap, err);
    struct digest digest;
    bool copied = open_data(set) >= 0 &&
                  lseek(set->data_fd, (off_t)set->data_size, SEEK_SET) >= 0 &&
                  copy_hashed(source, set->data_fd, &digest) == 0;
    if (!copied || (state->hashed && !digest_equal(&digest, &state->digest))) {
        if (copied || errno == ENODATA)
            error_set(err, "%s changed while it was being read", path);
        else if (errno == ECANCELED)
            error_set(err, "it was interrupted");
        else
            cannot_write(set, err);
        /* Otherwise a later file's holes would show these bytes. */
        if (ftruncate(set->data_fd, (off_t)set->data_size) < 0)
            set->data_size += source->size;
        return -1;
    }
    state->digest = digest;
    state->hashed = state->stored = true;
    state->offset = set->data_size;
    state->staged = staged_files_of(path, set->data_fd, state->offset, source->size);
    set->data_size += source->size;
    set->taken += source->size + LINE_BYTES;
    return 0;
}

int change_set_add_file(struct change_set *set, struct work_tree folder, const char *path,
                        struct file_state *state, struct error *err)
{
    AUTO_CLOSE int fd = work_tree_open(folder, path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "read %s", path);
    free(state->attributes);
    state->attributes = attributes_read(fd);
    return change_set_add_data(set, path, &(struct copy_source){ .fd = fd, .size = state->size },
                               state, err);
}

void change_set_erase(const struct change_set *set, const struct file_state *state)
{
    if (state->stored && state->size)
        fallocate(set->data_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)state->offset,
                  (off_t)state->size);
}

void change_set_set_time(const struct change_set *set, uint64_t time_ns)
{
    stamp_file(set->state->fd, own_path(set, "data").text, time_ns);
    stamp_file(set->state->fd, own_path(set, "json").text, time_ns);
}

/* Sets are ordered by this time. The kernel's own is too coarse to tell two commands apart. */
void change_set_touch(const struct change_set *set)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    change_set_set_time(set, time_ns(now));
}

/* A set that waits always has a data file, since that is what is locked. */
int change_set_save(struct change_set *set, bool durable, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_STAGED struct staged staged = NOT_STAGED;
    struct file_name index = own_path(set, "json");
    change_set_format(set, &text);
    if ((set->store == STORE_WAITING && open_data(set) < 0) ||
        staged_create(&staged, set->store_fd, 0600) < 0 ||
        write_all(staged.fd, text.data, text.size) < 0 ||
        (durable && ((set->data_fd >= 0 && fdatasync(set->data_fd) < 0) || fsync(staged.fd) < 0)) ||
        staged_commit(&staged, set->store_fd, path_name(index.text), true) < 0 ||
        (durable && fsync(set->store_fd) < 0))
        return cannot_write(set, err);
    close_fd(&set->index_fd);
    set->index_fd = take_fd(&staged.fd);
    set->index_size = text.size;
    change_set_touch(set);
    return 0;
}

int change_set_append(struct change_set *set, const struct change *change, struct error *err)
{
    AUTO_BUFFER struct buffer line = { 0 };
    change_format(change, &line);
    if (write_all(set->index_fd, line.data, line.size) == 0) {
        set->index_size += line.size;
        return 0;
    }
    cannot_write(set, err);
    change_set_truncate(set, set->index_size);
    return -1;
}

void change_set_truncate(struct change_set *set, uint64_t index_size)
{
    if (ftruncate(set->index_fd, (off_t)index_size) < 0 ||
        lseek(set->index_fd, (off_t)index_size, SEEK_SET) < 0)
        close_fd(&set->index_fd);
    set->index_size = index_size;
}

struct kept_set change_set_kept(const struct change_set *set)
{
    return (struct kept_set){ set->id, set->data_size + set->index_size };
}

/* With `head_only`, it stops at the end of the first line. */
static int read_index(struct change_set *set, bool head_only, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct stat status;
    AUTO_CLOSE int fd = open_beneath(set->state->fd, own_path(set, "json").text, O_RDONLY, 0);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "open the change set %s", set->id.text);
    set->time_ns = time_ns(status.st_mtim);
    set->index_size = (uint64_t)status.st_size;
    size_t piece = head_only ? 4096 : (size_t)status.st_size;
    const char *end = NULL;
    for (ssize_t got = 1; got > 0 && !end;) {
        if ((got = read_full(fd, buffer_reserve(&text, piece), piece)) < 0)
            return error_errno(err, "read the change set %s", set->id.text);
        buffer_commit(&text, (size_t)got);
        end = memchr(text.data + text.size - (size_t)got, '\n', (size_t)got);
    }
    if (end &&
        change_set_parse(text.data, head_only ? (size_t)(end + 1 - text.data) : text.size, set))
        return 0;
    return error_set(err, "%s/%s is damaged, or of a later version", set->state->path,
                     own_path(set, "json").text);
}

int change_set_open(const struct state *state, enum change_store store, const char *id, bool lock,
                    struct change_set *set, struct error *err)
{
    *set = NO_CHANGE_SET;
    errno = ENOENT;
    if (!job_id_valid(id))
        return error_errno(err, "open the change set %.40s", id);
    snprintf(set->id.text, sizeof(set->id.text), "%s", id);
    if (attach(set, state, store, err) < 0)
        return -1;
    set->data_fd = open_beneath(state->fd, own_path(set, "data").text, O_RDWR, 0);
    if (set->data_fd < 0 ? errno != ENOENT : lock && flock(set->data_fd, LOCK_EX) < 0)
        return error_errno(err, "open the change set %s", id);
    set->data_size = (uint64_t)MAX(0, lseek(set->data_fd, 0, SEEK_END));
    return read_index(set, false, err);
}

/* The move takes effect when the index is renamed. Until then the data is linked in both stores. */
int change_set_move_to_waiting(struct change_set *set, bool undone, struct error *err)
{
    int top = set->state->fd;
    struct job_id id = free_id(set->state, STORE_WAITING, set->id);
    struct file_name data = path_of(STORE_WAITING, id.text, "data");
    struct file_name index = path_of(STORE_WAITING, id.text, "json");
    AUTO_CLOSE int folder = state_folder(set->state, store_folder_name(STORE_WAITING), err);
    if (folder < 0)
        return -1;
    if (open_data(set) < 0 || linkat(top, own_path(set, "data").text, top, data.text, 0) < 0 ||
        renameat(top, own_path(set, "json").text, top, index.text) < 0) {
        cannot_write(set, err);
        unlinkat(top, data.text, 0);
        return -1;
    }
    unlinkat(top, own_path(set, "data").text, 0);
    set->id = id;
    set->store = STORE_WAITING;
    AUTO_CLOSE int fd = open_beneath(top, index.text, O_WRONLY, 0);
    set->undone = undone && pwrite(fd, "1", 1, UNDONE_DIGIT_OFFSET) == 1;
    change_set_touch(set);
    return 0;
}

int change_set_remove(const struct state *state, enum change_store store, const char *id)
{
    if (unlinkat(state->fd, path_of(store, id, "json").text, 0) < 0 && errno != ENOENT)
        return -1;
    return unlinkat(state->fd, path_of(store, id, "data").text, 0) < 0 && errno != ENOENT ? -1 : 0;
}

void change_set_discard_draft(const struct state *state, enum change_store store, const char *id)
{
    if (faccessat(state->fd, path_of(store, id, "json").text, F_OK, 0) < 0 && errno == ENOENT)
        change_set_remove(state, store, id);
}

static int latest_first(const void *first, const void *second)
{
    const struct change_set *a = first, *b = second;
    return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

/* One that is damaged is listed by its id alone, so that it can be named and discarded. */
static void list_store(const struct state *state, enum change_store store, struct change_sets *sets)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, store_folder_name(store));
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        struct change_set set = NO_CHANGE_SET;
        struct error err;
        snprintf(set.id.text, sizeof(set.id.text), "%.26s", entry->d_name);
        if (!ends_with(entry->d_name, ".json") || !job_id_valid(set.id.text))
            continue;
        set.job = set.id;
        set.state = state;
        set.store = store;
        if (read_index(&set, true, &err) == 0 || err.number != ENOENT)
            *VECTOR_ADD(sets) = set;
    }
}

void change_sets_list(const struct state *state, struct change_sets *sets)
{
    list_store(state, STORE_WAITING, sets);
    list_store(state, STORE_UNDO, sets);
    VECTOR_SORT(sets, latest_first);
}

void change_sets_free(struct change_sets *sets)
{
    VECTOR_EACH (set, sets)
        change_set_free(set);
    free(sets->items);
    *sets = (struct change_sets){ 0 };
}
