#include "front/image/whiteout.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define MARK ".wh."
#define OPAQUE ".wh..wh..opq"

bool whiteout_is_marker(const char *path)
{
    return starts_with(path, MARK) || strstr(path, "/" MARK);
}

/* By the folder's inode, since links give a place many paths. The caller frees. */
static char *key_of(int folder_fd, const char *name)
{
    struct stat folder;
    return fstat(folder_fd, &folder) < 0 ? NULL : xformat("%jx/%s", (uintmax_t)folder.st_ino, name);
}

int whiteout_spare(json_t *layer, int folder_fd, const char *name)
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

int whiteout_apply(const json_t *layer, int folder_fd, const char *name)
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
