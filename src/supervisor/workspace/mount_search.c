/* A mount may hold millions of files, so a search must cost about what listing them does.
 * tree_walk() would sort and stat every name; here a file is touched only if its name leaves the
 * matter open. */
#include "supervisor/workspace/mount_search.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/secrets/spans.h"
#include "base/tree.h"
#include "supervisor/workspace/credential_files.h"
#include "supervisor/workspace/screening.h"

#define LISTING_SIZE 32768
#define ENTRIES_BETWEEN_SIGNAL_CHECKS 1024

struct search {
    const struct plan *plan;
    const struct path_grant *mount;
    const struct state *state;
    struct screening screening; /* of a toolchain; other mounts have only its stamp */
    int cancel_fd;
    size_t entries;
    struct mounted_files *found;
    _Alignas(struct dirent64) char listing[LISTING_SIZE];
    char head[SECRET_FILE_HEAD];
};

/* The job is meant to have it, or has another mount in its place. Those come later in the plan. */
static bool is_exempt(const struct search *search, const char *path)
{
    const struct plan *plan = search->plan;
    AUTO_FREE char *in_job = path_join(search->mount->target, path);
    VECTOR_EACH (other, &plan->mounts)
        if (other > search->mount && path_within(in_job, other->target))
            return true;
    return credential_file_included(plan, in_job, path);
}

static void recall_found(void *context, const char *path, const char *kind)
{
    struct search *search = context;
    *VECTOR_ADD(search->found) =
        (struct mounted_file){ (size_t)(search->mount - search->plan->mounts.items), xstrdup(path),
                               xstrdup(kind) };
}

static void add_found(struct search *search, const char *path, const char *kind)
{
    recall_found(search, path, kind);
    screening_note_found(&search->screening, path, kind);
    search->screening.is_unsure |= kind == secret_unchecked.kind;
}

/* What cannot be opened now may be opened later, with no sign of that in its folder. */
static void note_seen(struct search *search, const char *path, int fd)
{
    int cause = errno;
    if (search->mount->is_toolchain)
        screening_note_seen(&search->screening, path, fd);
    errno = cause;
}

/* Gone since it was listed, or closed to the caller and so to the job. */
static bool is_out_of_reach(int cause)
{
    return cause == ENOENT || cause == ELOOP || cause == ENOTDIR || cause == EACCES ||
           cause == EPERM;
}

/* It may have become a FIFO since it was listed, so opening it must not wait. */
static int judge_file(struct search *search, int folder_fd, const char *folder, const char *name,
                      struct error *err)
{
    bool is_loose = search->mount->is_toolchain && !*folder;
    if (!is_loose && credential_file_has_plain_ending(name) && !secret_file_name_suspect(name))
        return 0;
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = open_beneath(folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
    note_seen(search, path, fd);
    ssize_t size = fd < 0 ? -1 : read_full(fd, search->head, sizeof(search->head));
    if (size < 0)
        return is_out_of_reach(errno) ? 0 : error_errno(err, "read %s", path);
    const char *kind = credential_file_kind(search->mount, path, search->head, (size_t)size);
    /* People keep scripts of their own in a folder such as ~/bin, and write tokens into them. */
    if (!kind && is_loose && size > 2 && memcmp(search->head, "#!", 2) == 0)
        kind = secret_find(search->head, (size_t)size);
    if (kind && !is_exempt(search, path))
        add_found(search, path, kind);
    return 0;
}

static unsigned type_of(int folder_fd, const struct dirent64 *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN ||
        fstatat(folder_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return entry->d_type;
    return IFTODT(status.st_mode);
}

/* Judges a folder's files, and lists its folders. */
static int read_folder(struct search *search, int fd, const char *path, struct strings *folders,
                       struct error *err)
{
    ssize_t size;
    while ((size = getdents64(fd, search->listing, sizeof(search->listing))) > 0) {
        for (const char *at = search->listing; at < search->listing + size;) {
            const struct dirent64 *entry = (const void *)at;
            const char *name = entry->d_name;
            unsigned type = type_of(fd, entry);
            at += entry->d_reclen;
            if (++search->entries % ENTRIES_BETWEEN_SIGNAL_CHECKS == 0 &&
                is_readable(search->cancel_fd))
                return error_set(err, "the job was stopped before it started");
            if (type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                strings_add(folders, name);
            if (type == DT_SOCK || type == DT_FIFO) {
                AUTO_FREE char *channel = path_join(path, name);
                add_found(search, channel, KIND_CHANNEL);
            }
            if (type == DT_REG && judge_file(search, fd, path, name, err) < 0)
                return -1;
        }
    }
    return size < 0 && errno != ENOENT ? error_errno(err, "list ./%s", path) : 0;
}

/* A folder that can be entered but not searched could hold anything, so all of it is hidden. */
static int search_folder(struct search *search, int fd, const char *path, int depth,
                         struct error *err)
{
    AUTO_STRINGS struct strings folders = { 0 };
    struct stat status;
    if (!search->mount->is_toolchain && fstat(fd, &status) == 0)
        search->screening.stamp += time_ns(status.st_ctim);
    if (read_folder(search, fd, path, &folders, err) < 0)
        return -1;
    VECTOR_EACH (name, &folders) {
        AUTO_FREE char *below = path_join(path, *name);
        if (is_exempt(search, below))
            continue;
        bool too_deep = depth >= TREE_DEEPEST || strlen(below) + NAME_MAX + 2 >= PATH_MAX;
        AUTO_CLOSE int inner = too_deep ? -1 : open_beneath(fd, *name, O_RDONLY | O_DIRECTORY, 0);
        note_seen(search, below, inner);
        if (inner < 0 && !too_deep && !is_out_of_reach(errno))
            return error_errno(err, "list %s", below);
        if (inner < 0 && (too_deep || errno == EACCES || errno == EPERM) &&
            faccessat(fd, *name, X_OK, 0) == 0)
            add_found(search, below, "a folder that cannot be searched for credential files");
        if (inner >= 0 && search_folder(search, inner, below, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

/* All that a search's result depends on, beside the files. The rules are this program's. */
static struct digest name_search(const struct search *search)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct stat program = { 0 };
    stat("/proc/self/exe", &program);
    buffer_format(&text, "%s%c%lld", search->mount->source, '\0', (long long)program.st_ctime);
    VECTOR_EACH (glob, &search->plan->include_credentials)
        buffer_format(&text, "%cinclude %s", '\0', *glob);
    VECTOR_EACH (other, &search->plan->mounts)
        if (path_within(other->target, search->mount->target))
            buffer_format(&text, "%cmount %s", '\0', other->target);
    return digest_of(text.data, text.size);
}

static int search_mount(struct search *search, int *source_fd, struct error *err)
{
    const struct path_grant *mount = search->mount;
    if (is_exempt(search, ""))
        return 0;
    if (*source_fd < 0)
        *source_fd = open_canonical(mount->source, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd =
        *source_fd < 0 ? -1 : open_beneath(*source_fd, "", O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_errno(err, "search it for credential files");
        return error_advise(err, "mount the folders and files in it that the job needs");
    }
    if (status.st_dev != mount->device || status.st_ino != mount->inode)
        return error_set(err, "it was replaced while the job was starting");
    if (!mount->is_toolchain)
        return search_folder(search, fd, "", 0, err);
    struct digest key = name_search(search);
    if (screening_recall(&search->screening, search->state, key, fd, recall_found, search))
        return 0;
    note_seen(search, "", fd);
    if (search_folder(search, fd, "", 0, err) < 0)
        return -1;
    screening_save(&search->screening, search->state, key);
    return 0;
}

static int compare_found(const void *first, const void *second)
{
    const struct mounted_file *a = first, *b = second;
    return a->mount == b->mount ? strcmp(a->path, b->path) : a->mount < b->mount ? -1 : 1;
}

bool mounted_files_have(const struct mounted_files *found, const struct mounted_file *file)
{
    return found->count && bsearch(file, found->items, found->count, sizeof(*file), compare_found);
}

static int search_one(struct mount_sources *sources, size_t index, int cancel_fd,
                      struct mounted_files *found, struct error *err)
{
    const struct path_grant *mount = &sources->plan->mounts.items[index];
    if (!mount->is_folder || mount->cache)
        return 0;
    AUTO_FREE struct search *search = xcalloc(1, sizeof(*search));
    search->plan = sources->plan;
    search->mount = mount;
    search->state = sources->state;
    search->cancel_fd = cancel_fd;
    search->found = found;
    struct mount_source *source = &sources->each.items[index];
    int result = search_mount(search, &source->fd, err);
    if (result == 0) {
        sources->changed |= source->stamp == search->screening.stamp ? 0 : MOUNT_BIT(index);
        source->stamp = search->screening.stamp;
    }
    buffer_free(&search->screening.notes);
    return result < 0 ? error_context(err, "the mount %s", mount->given) : 0;
}

/* A mount of one file was judged when the plan was made. */
int mounts_search(struct mount_sources *sources, int cancel_fd, struct mounted_files *found,
                  struct error *err)
{
    int result = 0;
    while (sources->each.count < sources->plan->mounts.count)
        *VECTOR_ADD(&sources->each) = (struct mount_source){ .fd = -1 };
    for (size_t i = 0; i < sources->plan->mounts.count; i++)
        result |= search_one(sources, i, cancel_fd, found, result ? &(struct error){ 0 } : err);
    VECTOR_SORT(found, compare_found);
    return result;
}

void mount_sources_close(struct mount_sources *sources)
{
    VECTOR_EACH (source, &sources->each)
        close_fd(&source->fd);
    free(sources->each.items);
    *sources = (struct mount_sources){ 0 };
}

void mounted_files_free(struct mounted_files *found)
{
    VECTOR_EACH (file, found) {
        free(file->path);
        free(file->kind);
    }
    free(found->items);
    *found = (struct mounted_files){ 0 };
}
