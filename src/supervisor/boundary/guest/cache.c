#include "supervisor/boundary/guest/cache.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/fd.h"
#include "base/path.h"

#define FOLDER "vm"
/* Raise it when a change to cordon makes a different file from the same inputs. */
#define FORMAT_VERSION 1
/* Only the holder of the lock builds, so one name serves, and what a crash leaves is replaced. */
#define DRAFT "draft"
#define KEPT_SECONDS ((time_t)30 * 24 * 3600)

int cache_key_add_file(struct hasher *key, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "find %s", path);
    const int64_t marks[] = { (int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                              status.st_ctim.tv_nsec };
    hasher_add(key, marks, sizeof(marks));
    return 0;
}

static bool mark_used(int folder, const char *name)
{
    return utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static void remove_unused(int folder)
{
    AUTO_CLOSEDIR DIR *listing = folder_open(folder, ".");
    struct stat status;
    for (struct dirent *entry; listing && (entry = folder_next(listing));)
        if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - KEPT_SECONDS)
            unlinkat(folder, entry->d_name, 0);
    unlinkat(folder, DRAFT, 0);
}

static int build(int folder, const char *folder_path, const char *name,
                 const struct cache_recipe *recipe, struct error *err)
{
    AUTO_FREE char *draft = path_join(folder_path, DRAFT);
    AUTO_CLOSE int fd = open_beneath(folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return error_errno(err, "make %s", draft);
    if (recipe->build(recipe->context, fd, draft, err) < 0)
        return -1;
    /* Root's QEMU runs as another user, which must read this. The state folder keeps others out. */
    if (fchmod(fd, 0444) < 0 || fsync(fd) < 0 || renameat(folder, DRAFT, folder, name) < 0)
        return error_errno(err, "keep %s/%s", folder_path, name);
    return 0;
}

static int build_once(int folder, const char *folder_path, const char *name,
                      const struct cache_recipe *recipe, struct error *err)
{
    if (TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return error_errno(err, "lock %s", folder_path);
    if (mark_used(folder, name))
        return 0;
    remove_unused(folder);
    if (build(folder, folder_path, name, recipe, err) == 0)
        return 0;
    unlinkat(folder, DRAFT, 0);
    return error_context(err, "cannot build the guest's %s", recipe->kind);
}

char *cache_provide(const struct state *state, const struct cache_recipe *recipe, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, FOLDER, err);
    if (folder < 0)
        return NULL;
    AUTO_FREE char *folder_path = realpath(fd_path(folder).text, NULL);
    if (!folder_path) {
        error_errno(err, "find %s/" FOLDER, state->path);
        return NULL;
    }
    AUTO_FREE char *name =
        xformat("%s-%d-%s", recipe->kind, FORMAT_VERSION, digest_hex(recipe->key).text);
    if (!mark_used(folder, name) && build_once(folder, folder_path, name, recipe, err) < 0)
        return NULL;
    return path_join(folder_path, name);
}
