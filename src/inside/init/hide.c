/* Takes files out of a mounted folder. Both ways hide a name and not an inode, so a file stays
 * hidden when an editor on the host replaces it. A mount over the file itself would be dropped. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "inside/init/init.h"

int step_hide(struct init *init, const struct step *step, struct error *err)
{
    (void)err;
    strings_add(&init->hidden, step->first);
    return 0;
}

/* Covers a folder of the job's with an empty one, and opens that. */
static int cover(const char *place)
{
    AUTO_CLOSE int folder = open_beneath(AT_FDCWD, place, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 ||
        mount("hiding", fd_path(folder).text, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return -1;
    return open_beneath(AT_FDCWD, place, O_PATH | O_DIRECTORY, 0);
}

/* A folder that stands in for one of the host's shows its time, which build tools compare. */
static void copy_time(int from, int to, const char *path)
{
    struct stat status;
    if (fstatat(from, *path ? path : ".", &status, AT_SYMLINK_NOFOLLOW) == 0)
        utimensat(to, *path ? path : ".", (struct timespec[]){ status.st_atim, status.st_mtim }, 0);
}

int hide_fill_layer(const struct init *init, int source, int layer)
{
    VECTOR_EACH (path, &init->hidden) {
        AUTO_FREE char *above = path_parent(*path);
        AUTO_CLOSE int folder = make_folders_beneath(layer, above, 0755);
        /* To an overlay, a character device 0:0 says that the name is absent. */
        if (folder < 0 || (mknodat(folder, path_name(*path), S_IFCHR, 0) < 0 && errno != EEXIST))
            return -1;
        for (char *end = above + strlen(above); end; end = strrchr(above, '/')) {
            *end = '\0';
            copy_time(source, layer, above);
        }
    }
    copy_time(source, layer, "");
    return 0;
}

int hide_make_layer(const struct init *init, int source, const char *place)
{
    AUTO_CLOSE int layer = cover(place);
    return layer < 0 || hide_fill_layer(init, source, layer) < 0 ? -1 : take_fd(&layer);
}

static int compare_paths(const void *path, const void *hidden)
{
    return strcmp(path, *(char *const *)hidden);
}

static bool is_hidden(const struct init *init, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return bsearch(path, init->hidden.items, init->hidden.count, sizeof(char *), compare_paths);
}

static int show_entry(int from, int to, const char *name)
{
    AUTO_CLOSE int entry = open_beneath(from, name, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    char target[PATH_MAX] = "";
    if (entry < 0 || fstat(entry, &status) < 0)
        return errno == ENOENT ? 0 : -1;
    if (S_ISLNK(status.st_mode))
        return readlinkat(entry, "", target, PATH_MAX - 1) < 0 ? -1 : symlinkat(target, to, name);
    if ((S_ISDIR(status.st_mode) ? mkdirat(to, name, 0755) : mknodat(to, name, S_IFREG, 0)) < 0)
        return -1;
    AUTO_FREE char *place = path_join(fd_path(to).text, name);
    return mount(fd_path(entry).text, place, NULL, MS_BIND | MS_REC, NULL);
}

/* A folder that init cannot list stays empty. */
static int rebuild_folder(const struct init *init, const char *top, const char *folder)
{
    AUTO_FREE char *place = path_join(top, folder);
    AUTO_CLOSE int from = open_beneath(AT_FDCWD, place, O_PATH | O_DIRECTORY, 0);
    if (from < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    AUTO_CLOSEDIR DIR *listing = folder_open(from, ".");
    if (!listing && errno != EACCES)
        return -1;
    AUTO_CLOSE int to = cover(place);
    if (to < 0 || !listing)
        return to < 0 ? -1 : 0;
    for (struct dirent *entry; (entry = folder_next(listing));)
        if (!is_hidden(init, folder, entry->d_name) && show_entry(from, to, entry->d_name) < 0 &&
            errno != EACCES)
            return -1;
    if (errno)
        return -1;
    copy_time(from, to, "");
    return 0;
}

int hide_in_bind(struct init *init, const char *place)
{
    AUTO_STRINGS struct strings folders = { 0 };
    VECTOR_EACH (path, &init->hidden)
        strings_take(&folders, path_parent(*path));
    strings_sort(&folders);
    strings_sort(&init->hidden);
    VECTOR_EACH (folder, &folders)
        if ((folder == folders.items || strcmp(folder[-1], *folder) != 0) &&
            rebuild_folder(init, place, *folder) < 0)
            return -1;
    return 0;
}
