/* Adding to the store and removing from it, so that no moment shows half an image. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "supervisor/image/store.h"

#define WORK "work"
#define WORK_PREFIX "image-"

/* The lock lasts as long as the descriptor. */
static int lock_folder(int dir_fd, const char *path, int how)
{
    AUTO_CLOSE int fd = open_beneath(dir_fd, path, O_RDONLY | O_DIRECTORY, 0);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, how)) < 0 ? -1 : take_fd(&fd);
}

static int lock_store(const struct image_store *store, struct error *err)
{
    int fd = lock_folder(store->fd, ".", LOCK_EX);
    return fd < 0 ? error_errno(err, "lock the image store %s", store->path) : fd;
}

size_t image_store_sweep(const struct image_store *store)
{
    size_t count = 0;
    AUTO_CLOSE int lock = lock_folder(store->fd, ".", LOCK_EX);
    AUTO_CLOSEDIR DIR *folder = lock < 0 ? NULL : folder_open(store->fd, WORK);
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_CLOSE int unused = starts_with(entry->d_name, WORK_PREFIX)
                                    ? lock_folder(dirfd(folder), entry->d_name, LOCK_EX | LOCK_NB)
                                    : -1;
        count += unused >= 0 && tree_remove(dirfd(folder), entry->d_name) == 0;
    }
    return count;
}

int image_work_begin(const struct image_store *store, struct image_work *work, struct error *err)
{
    *work = (struct image_work){ store, NULL, -1 };
    image_store_sweep(store);
    AUTO_CLOSE int lock = lock_store(store, err);
    if (lock < 0)
        return -1;
    work->path = xformat("%s/" WORK "/" WORK_PREFIX "XXXXXX", store->path);
    if ((mkdirat(store->fd, WORK, 0700) < 0 && errno != EEXIST) || !mkdtemp(work->path) ||
        (work->fd = lock_folder(store->fd, path_below(work->path, store->path), LOCK_EX)) < 0)
        return error_errno(err, "make a folder in the image store %s", store->path);
    return 0;
}

void image_work_end(struct image_work *work)
{
    if (work->fd >= 0 && tree_empty(work->fd) == 0)
        rmdir(work->path);
    close_fd(&work->fd);
    free(work->path);
    work->path = NULL;
}

int image_store_write(int folder_fd, const char *name, const struct buffer *content,
                      struct error *err)
{
    AUTO_CLOSE int fd = open_beneath(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || write_all(fd, content->data, content->size) < 0)
        return error_errno(err, "write %s in the image store", name);
    return 0;
}

/* Moves an image into the work folder, and so out of sight. */
static int discard(const struct image_work *work, const char *name, const struct digest *digest,
                   struct error *err)
{
    struct digest_text hex = digest_hex(*digest);
    AUTO_CLOSE int unused = lock_folder(work->store->fd, hex.text, LOCK_EX | LOCK_NB);
    if (unused < 0 && errno == EWOULDBLOCK)
        return error_set(err, "image %s is in use; wait for its jobs, which cordon ps lists", name);
    if (unused < 0 || renameat(work->store->fd, hex.text, work->fd, "discarded") < 0)
        return error_errno(err, "remove image %s", name);
    return 0;
}

static bool is_intact(const struct image_store *store, const struct reference *reference)
{
    AUTO_IMAGE struct image image = { 0 };
    AUTO_STRINGS struct strings differences = { 0 };
    struct error damage;
    return image_open_in(store, reference, &image, &damage) == 0 &&
           image_check(&image, NULL, &differences, &damage) == 0 && !differences.count;
}

static int set_name(const struct image_work *work, const struct reference *reference)
{
    int store = work->store->fd;
    AUTO_FREE char *link = image_store_link(reference->name);
    AUTO_FREE char *target = path_join("..", digest_hex(reference->digest).text);
    if ((mkdirat(store, STORE_NAMES, 0700) < 0 && errno != EEXIST) ||
        symlinkat(target, work->fd, "name") < 0)
        return -1;
    return renameat(work->fd, "name", store, link);
}

int image_store_add(const struct image_work *work, const char *folder,
                    const struct reference *reference, struct error *err)
{
    const struct image_store *store = work->store;
    struct digest_text hex = digest_hex(reference->digest);
    AUTO_CLOSE int lock = lock_store(store, err);
    if (lock < 0)
        return -1;
    bool present = faccessat(store->fd, hex.text, F_OK, 0) == 0;
    bool intact = present && is_intact(store, reference);
    if (present && !intact && discard(work, reference->name, &reference->digest, err) < 0)
        return error_context(err, "the stored copy is damaged, and cannot be replaced");
    /* The files must be on the disk before their digest is, or a power cut would leave a lie. */
    if ((!intact &&
         (syncfs(work->fd) < 0 || renameat(work->fd, folder, store->fd, hex.text) < 0)) ||
        set_name(work, reference) < 0)
        return error_errno(err, "store image %s", reference->name);
    return 0;
}

int image_store_remove(const struct image_store *store, const struct reference *reference,
                       struct digest *digest, bool *files_removed, struct error *err)
{
    AUTO_IMAGE_WORK struct image_work work;
    AUTO_CLOSE int lock = image_work_begin(store, &work, err) < 0 ? -1 : lock_store(store, err);
    if (lock < 0 || image_store_find(store, reference, digest, err) < 0)
        return -1;
    AUTO_STRINGS struct strings names = { 0 };
    image_store_names(store, digest, &names);
    *files_removed = reference->has_digest || names.count == 1;
    if (*files_removed && discard(&work, reference->name, digest, err) < 0)
        return -1;
    VECTOR_EACH (name, &names) {
        AUTO_FREE char *link = image_store_link(*name);
        if ((*files_removed || strcmp(*name, reference->name) == 0) &&
            unlinkat(store->fd, link, 0) < 0)
            return error_errno(err, "remove the name %s", *name);
    }
    return 0;
}
