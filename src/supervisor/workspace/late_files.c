/* Finds what the host has put beneath an overlay since it was listed. It compares change times:
 * inotify would need a watch for each folder, of which the user's editor needs its share. */
#include "supervisor/workspace/late_files.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/parallel.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/gate/usual.h"
#include "supervisor/workspace/credential_files.h"
#include "supervisor/workspace/screening.h"
#include "supervisor/workspace/selection.h"
#include "supervisor/workspace/tracked.h"

/* How many entries a thread takes at a time. */
#define SHARE 512
#define MOST_NOTICES 20
/* Comparing this many takes about two milliseconds. */
#define MOST_WHILE_WAITING 2000

struct look {
    struct late_files *late;
    const struct inputs *inputs;
    uint64_t began_ms;
    bool skips_old_files;
    size_t known;       /* how many of the watched files are sorted */
    const char *folder; /* the one that is being listed */
    struct selection selection;
    bool has_found;
};

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct watched_file *)first)->path,
                  ((const struct watched_file *)second)->path);
}

static bool is_watched(const struct look *look, const char *path)
{
    const struct watched_file key = { (char *)path };
    const struct watched_file *known =
        bsearch(&key, look->late->watched.items, look->known, sizeof(key), by_path);
    return known && !known->is_gone;
}

/* A file that was changed a moment before `seen_ms` can change again and keep its time. */
static uint64_t settled_time(uint64_t changed_ns, uint64_t seen_ms)
{
    return changed_ns / 1000000 + SETTLED_MS > seen_ms ? 0 : changed_ns;
}

/* Packages and git's objects are most of a project's files, and nobody keeps a key there. */
static bool is_worth_watching(const char *path, mode_t mode)
{
    const char *name = path_name(path);
    if (!S_ISDIR(mode) && (!S_ISREG(mode) || (credential_file_has_plain_ending(name) &&
                                              !secret_file_name_suspect(name))))
        return false;
    return !is_in_packages(path) && !strstr(path, GIT_NAME "/objects/");
}

static void watch(struct late_files *late, const char *path, mode_t mode, uint64_t inode,
                  uint64_t changed_ns)
{
    *VECTOR_ADD(&late->watched) =
        (struct watched_file){ xstrdup(path), S_ISDIR(mode) ? WATCHED_FOLDER : WATCHED_FILE, inode,
                               changed_ns };
}

static void begin(struct late_files *late, const struct inputs *inputs)
{
    watch(late, "", S_IFDIR, 0, 0);
    if (inputs->plan->project.repository && !manifest_find(&inputs->manifest, GIT_NAME))
        watch(late, GIT_NAME, S_IFDIR, 0, 0);
    VECTOR_EACH (entry, &inputs->manifest)
        if (!entry->is_mount_point && (entry->is_below || S_ISDIR(entry->mode)) &&
            is_worth_watching(entry->path, entry->mode))
            watch(late, entry->path, entry->mode, entry->inode,
                  settled_time(entry->changed_ns, inputs->listed_ms));
    VECTOR_EACH (path, &inputs->layer.hidden)
        *VECTOR_ADD(&late->watched) = (struct watched_file){ xstrdup(*path), WATCHED_NEVER_SHOWN };
    VECTOR_SORT(&late->watched, by_path);
}

static void add_unwanted(struct look *look, const char *path, const char *credential)
{
    *VECTOR_ADD(&look->late->unwanted) = (struct unwanted_file){ xstrdup(path), credential };
    look->has_found = true;
}

static bool is_unwanted(const struct late_files *late, const char *path)
{
    VECTOR_EACH (known, &late->unwanted)
        if (known->credential && strcmp(known->path, path) == 0)
            return true;
    return false;
}

/* False if it must be tried again. What the caller may not read is closed to the job too. */
static bool judge_file(struct look *look, const char *path)
{
    const struct inputs *inputs = look->inputs;
    const struct manifest_entry *listed = manifest_find(&inputs->manifest, path);
    /* The job has had a copy in its place all along, or wrote it. */
    if (listed && !listed->is_below)
        return true;
    AUTO_CLOSE int fd = work_tree_open(inputs->layer.originals, path, O_RDONLY | O_NONBLOCK);
    AUTO_FREE char *head = xrealloc(NULL, SECRET_FILE_HEAD, 1);
    ssize_t size = fd < 0 ? -1 : read_full(fd, head, SECRET_FILE_HEAD);
    if (size < 0)
        return errno == EACCES;
    struct tracked_files tracked = { inputs, path };
    const char *kind = credential_file_kind(inputs->plan->inputs.items, path, head, (size_t)size);
    if (kind && !is_unwanted(look->late, path) &&
        !credential_file_included(inputs->plan, path, path) &&
        !(size < SECRET_FILE_HEAD && tracked_as_it_is(&tracked, path, head, (size_t)size)))
        add_unwanted(look, path, kind);
    strings_free(&tracked.lines);
    return true;
}

static bool is_excluded(struct look *look, const struct tree_entry *entry, const char *path)
{
    struct tree_entry named = *entry;
    named.path = path;
    if (!look->selection.plan)
        look->selection = selection_for(look->inputs);
    return selection_leaves_out(&look->selection, 0, &named, path);
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct look *look = context;
    const struct stat *status = &entry->status;
    AUTO_FREE char *path = path_join(look->folder, entry->path);
    const struct manifest_entry *listed = manifest_find(&look->inputs->manifest, path);
    (void)err;
    if (entry->unlisted || is_watched(look, path) || (listed && listed->is_mount_point))
        return TREE_SKIP;
    if (!listed && is_excluded(look, entry, path)) {
        *VECTOR_ADD(&look->late->watched) =
            (struct watched_file){ xstrdup(path), WATCHED_EXCLUDED };
        add_unwanted(look, path, NULL);
        return TREE_SKIP;
    }
    if (!is_worth_watching(path, status->st_mode))
        return TREE_SKIP;
    bool is_judged = !S_ISREG(status->st_mode) || judge_file(look, path);
    watch(look->late, path, status->st_mode, status->st_ino,
          is_judged ? settled_time(time_ns(status->st_ctim), look->began_ms) : 0);
    return TREE_ENTER;
}

static bool judge_folder(struct look *look, const char *path)
{
    AUTO_CLOSE int fd = work_tree_open(look->inputs->layer.originals, path, O_RDONLY | O_DIRECTORY);
    look->folder = path;
    return fd >= 0 && tree_walk(fd, visit, look, &(struct error){ 0 }) == 0;
}

/* What takes the place of a file that is gone is found when its folder is listed. */
static void compare(void *context, size_t number)
{
    const struct look *look = context;
    struct watched_file *file = &look->late->watched.items[number];
    struct stat status;
    if (file->kind == WATCHED_NEVER_SHOWN ||
        (look->skips_old_files && file->kind == WATCHED_FILE && file->changed_ns))
        return;
    if (work_tree_stat(look->inputs->layer.originals, file->path, &status) < 0) {
        file->is_gone = errno == ENOENT || errno == ENOTDIR;
        return;
    }
    if (file->kind == WATCHED_EXCLUDED)
        return;
    file->is_gone = (status.st_mode & S_IFMT) != (file->kind == WATCHED_FILE ? S_IFREG : S_IFDIR);
    file->has_changed = status.st_ino != file->inode || time_ns(status.st_ctim) != file->changed_ns;
    file->inode = status.st_ino;
    file->changed_ns = settled_time(time_ns(status.st_ctim), look->began_ms);
}

static void drop_gone(struct late_files *late)
{
    size_t kept = 0;
    VECTOR_EACH (file, &late->watched) {
        if (file->is_gone)
            free(file->path);
        else
            late->watched.items[kept++] = *file;
    }
    late->watched.count = kept;
}

bool late_files_look(struct late_files *late, const struct inputs *inputs, bool is_waiting)
{
    if (!late->watched.count)
        begin(late, inputs);
    struct look look = { late, inputs, clock_wall_ms(),
                         is_waiting && late->watched.count > MOST_WHILE_WAITING,
                         late->watched.count };
    in_parallel(look.known, SHARE, compare, &look);
    /* The list grows meanwhile, so its items move. */
    for (size_t i = 0; i < look.known; i++) {
        struct watched_file file = late->watched.items[i];
        if (!file.has_changed || file.is_gone)
            continue;
        late->watched.items[i].has_changed = false;
        if (!(file.kind == WATCHED_FILE ? judge_file : judge_folder)(&look, file.path))
            late->watched.items[i].changed_ns = 0;
    }
    bool has_grown = late->watched.count > look.known;
    drop_gone(late);
    if (has_grown)
        VECTOR_SORT(&late->watched, by_path);
    selection_free(&look.selection);
    return look.has_found;
}

void late_files_note(struct late_files *late, const struct unwanted_file *file, int cause)
{
    if (!file->credential)
        return;
    VECTOR_EACH (path, &late->told)
        if (strcmp(*path, file->path) == 0)
            return;
    strings_add(&late->told, file->path);
    AUTO_FREE char *fate =
        cause == EALREADY ? xstrdup("it is hidden now, unless the job had already looked at it")
        : cause && cause != ENOENT
            ? xformat("the job can read it, as it cannot be hidden: %s", strerror(cause))
            : xformat("%sthe job may have read it", cause ? "" : "it is hidden now, but ");
    if (late->untold.count < MOST_NOTICES)
        strings_take(&late->untold, xformat("%s (%s) appeared on the host while the job ran; %s",
                                            file->path, file->credential, fate));
}

void late_files_look_last(struct late_files *late, const struct inputs *inputs)
{
    size_t known = late->unwanted.count;
    late_files_look(late, inputs, false);
    for (size_t i = known; i < late->unwanted.count; i++)
        late_files_note(late, &late->unwanted.items[i], ENOENT);
}

void late_files_tell(struct late_files *late, const struct notifier *notifier)
{
    VECTOR_EACH (notice, &late->untold)
        notify(notifier, "%s", *notice);
    strings_free(&late->untold);
}

void late_files_free(struct late_files *late)
{
    VECTOR_EACH (file, &late->watched)
        free(file->path);
    VECTOR_EACH (file, &late->unwanted)
        free(file->path);
    free(late->watched.items);
    free(late->unwanted.items);
    strings_free(&late->told);
    strings_free(&late->untold);
}
