#include "front/image/writer.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/units.h"

/* A layer's whiteouts. They remove what lower layers made and never what the layer itself holds,
 * wherever they stand in its archive. Failure is -1 with errno set. */
#define MARK ".wh."
#define OPAQUE ".wh..wh..opq"

/* Whether the path is a whiteout, or lies in one. */
static bool whiteout_is_marker(const char *path)
{
    return starts_with(path, MARK) || strstr(path, "/" MARK);
}

/* By the folder's inode, since links give a place many paths. The caller frees. */
static char *key_of(int folder_fd, const char *name)
{
    struct stat folder;
    return fstat(folder_fd, &folder) < 0 ? NULL : xformat("%jx/%s", (uintmax_t)folder.st_ino, name);
}

/* Notes in `layer`, an object, that the layer has written this. */
static int whiteout_spare(json_t *layer, int folder_fd, const char *name)
{
    AUTO_FREE char *key = key_of(folder_fd, name);
    return key ? json_object_set_new_nocheck(layer, key, json_true()) : -1;
}

static int prune(const json_t *layer, int folder_fd, const char *name, int depth);

static int prune_contents(const json_t *layer, int folder_fd, int depth)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (prune(layer, folder_fd, entry->d_name, depth + 1) < 0)
            return -1;
    return errno ? -1 : 0;
}

/* A folder of a lower layer stays if the present one has put something in it. */
static int prune(const json_t *layer, int folder_fd, const char *name, int depth)
{
    AUTO_FREE char *key = key_of(folder_fd, name);
    errno = ENAMETOOLONG;
    if (!key || depth > TREE_DEEPEST)
        return -1;
    AUTO_CLOSE int below = open_beneath(folder_fd, name, O_PATH | O_DIRECTORY, 0);
    if (below >= 0 && prune_contents(layer, below, depth) < 0)
        return -1;
    if (json_object_get(layer, key) || unlinkat(folder_fd, name, below < 0 ? 0 : AT_REMOVEDIR) == 0)
        return 0;
    return errno == ENOENT || errno == ENOTEMPTY ? 0 : -1;
}

/* Does what `name` says, if it is .wh.NAME or the opaque marker. */
static int whiteout_apply(const json_t *layer, int folder_fd, const char *name)
{
    if (strcmp(name, OPAQUE) == 0)
        return prune_contents(layer, folder_fd, 0);
    if (!starts_with(name, MARK))
        return 0;
    const char *hidden = name + strlen(MARK);
    errno = EINVAL;
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
        return -1;
    return prune(layer, folder_fd, hidden, 0);
}

/* Whatever the umask, and without a setgid bit from above. */
static int make_folder(int parent, const char *name)
{
    return mkdirat(parent, name, 0755) < 0 ? -1 : fchmodat(parent, name, 0755, 0);
}

/* An archive need not list the folders that its files lie in. */
static int open_folder(struct root_writer *writer, const char *path)
{
    int fd = open_in_root(writer->root_fd, path, O_PATH | O_DIRECTORY);
    if (fd >= 0 || errno != ENOENT || !*path)
        return fd;
    writer->entries++;
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = open_folder(writer, above);
    if (parent < 0 || (make_folder(parent, path_name(path)) < 0 && errno != EEXIST))
        return -1;
    return open_in_root(writer->root_fd, path, O_PATH | O_DIRECTORY);
}

static void show_progress(const struct root_writer *writer)
{
    if (writer->show)
        image_show(writer->show, writer->doing,
                   writer->source_size ? (uint64_t)lseek(writer->source_fd, 0, SEEK_CUR)
                                       : writer->bytes,
                   writer->source_size);
}

/* `to` is -1 to drop the bytes. */
static int copy_bytes(struct root_writer *writer, int from, int to, uint64_t size)
{
    char block[128 * KIB];
    while (size) {
        ssize_t got = read_full(from, block, (size_t)MIN(size, sizeof(block)));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 || (to >= 0 && write_all(to, block, (size_t)got) < 0))
            return -1;
        size -= (uint64_t)got;
        writer->bytes += (uint64_t)got;
        show_progress(writer);
    }
    return 0;
}

static int write_file(struct root_writer *writer, const struct root_entry *entry, int parent,
                      const char *name, int data_fd)
{
    const struct timespec times[] = { { .tv_sec = entry->modified },
                                      { .tv_sec = entry->modified } };
    AUTO_CLOSE int fd = open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || copy_bytes(writer, data_fd, fd, entry->size) < 0 ||
        fchmod(fd, entry->mode & 0111 ? 0755 : 0644) < 0)
        return -1;
    writer->bits_dropped += (entry->mode & (S_ISUID | S_ISGID)) != 0;
    return futimens(fd, times);
}

static int write_hard_link(struct root_writer *writer, const char *target, int parent,
                           const char *name)
{
    AUTO_FREE char *above = path_parent(target);
    AUTO_CLOSE int from = open_in_root(writer->root_fd, above, O_PATH | O_DIRECTORY);
    if (from >= 0 && linkat(from, path_name(target), parent, name, 0) == 0)
        return 0;
    /* A second name of a device goes the way of the first. */
    if (errno != ENOENT || !json_object_get(writer->specials, target))
        return -1;
    writer->specials_dropped++;
    return 0;
}

/* A later entry replaces an earlier one, but two folders merge. */
static int place(struct root_writer *writer, const struct root_entry *entry, int parent,
                 int data_fd)
{
    const char *name = path_name(entry->path);
    struct stat there;
    bool exists = fstatat(parent, name, &there, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && (entry->is_hard_link ? strcmp(entry->target, entry->path) == 0
                                       : S_ISDIR(entry->mode) && S_ISDIR(there.st_mode)))
        return 0;
    if (exists && tree_remove(parent, name) < 0)
        return -1;
    if (entry->is_hard_link)
        return write_hard_link(writer, entry->target, parent, name);
    if (S_ISDIR(entry->mode))
        return make_folder(parent, name);
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->target, parent, name);
    if (S_ISREG(entry->mode))
        return write_file(writer, entry, parent, name, data_fd);
    if (!writer->specials)
        writer->specials = json_object();
    json_object_set_new_nocheck(writer->specials, entry->path, json_true());
    writer->specials_dropped++;
    return 0;
}

static int apply(struct root_writer *writer, const struct root_entry *entry, int data_fd)
{
    AUTO_FREE char *above = path_parent(entry->path);
    const char *name = path_name(entry->path);
    if (!*name)
        return copy_bytes(writer, data_fd, -1, entry->size);
    if (writer->layer && whiteout_is_marker(entry->path)) {
        AUTO_CLOSE int folder = open_in_root(writer->root_fd, above, O_PATH | O_DIRECTORY);
        if (folder < 0 ? errno != ENOENT && errno != ENOTDIR
                       : whiteout_apply(writer->layer, folder, name) < 0)
            return -1;
        return copy_bytes(writer, data_fd, -1, entry->size);
    }
    AUTO_CLOSE int parent = open_folder(writer, above);
    if (parent < 0 || place(writer, entry, parent, data_fd) < 0)
        return -1;
    return writer->layer ? whiteout_spare(writer->layer, parent, name) : 0;
}

/* NULL if it leads out. A leading slash means the root, as it does to tar. */
static char *path_inside(const char *path)
{
    return path_normal(path + strspn(path, "/"));
}

static int vet_amount(struct root_writer *writer, uint64_t size, struct error *err)
{
    if (++writer->entries > IMAGE_MOST_ENTRIES)
        return error_set(err, "it has more than %d files", IMAGE_MOST_ENTRIES);
    if (size > writer->most_bytes - writer->bytes)
        return error_set(err, "it unpacks to more than %s; raise that with --max-size",
                         amount_format(writer->most_bytes, UNIT_BYTES).text);
    return 0;
}

int root_write(struct root_writer *writer, const struct root_entry *entry, int data_fd,
               struct error *err)
{
    AUTO_FREE char *path = path_inside(entry->path);
    AUTO_FREE char *linked = entry->is_hard_link ? path_inside(entry->target) : NULL;
    if (!path || (entry->is_hard_link && !linked))
        return error_set(err, "%s leads outside the image", path ? entry->target : entry->path);
    struct root_entry vetted = *entry;
    vetted.path = path;
    vetted.target = linked ? linked : entry->target;
    vetted.size = S_ISREG(entry->mode) && !linked ? entry->size : 0;
    if (vet_amount(writer, vetted.size, err) < 0)
        return -1;
    show_progress(writer);
    if (apply(writer, &vetted, data_fd) == 0)
        return 0;
    if (errno == ENOENT && linked)
        return error_set(err, "/%s is a hard link to /%s, which the image does not have", path,
                         linked);
    if (errno == ENOENT)
        return error_set(err, "/%s lies behind a link that leads nowhere in the image", path);
    return error_errno(err, "store /%s", path);
}

void root_writer_free(struct root_writer *writer)
{
    close_fd(&writer->root_fd);
    json_decref(writer->layer);
    json_decref(writer->specials);
}
