#include "supervisor/image/credentials.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/gate/usual.h"
#include "supervisor/workspace/mount_search.h"

/* What is installed here brings the keys of its own tests and examples. */
static const char *const software[] = { "usr/lib",       "usr/lib64",       "usr/share",
                                        "usr/local/lib", "usr/local/share", "usr/local/go" };

static bool is_softwares_own(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(software); i++)
        if (path_within(path, software[i]))
            return true;
    return is_in_packages(path);
}

int image_list_credentials(int root_fd, struct strings *paths, struct error *err)
{
    struct stat status;
    AUTO_FREE char *source = realpath(fd_path(root_fd).text, NULL);
    if (!source || fstat(root_fd, &status) < 0)
        return error_errno(err, "search it for credential files");
    char top[] = "/";
    struct path_grant root = { .given = top,
                               .source = source,
                               .target = top,
                               .is_folder = true,
                               .device = status.st_dev,
                               .inode = status.st_ino };
    struct plan plan = { .mounts = { .items = &root, .count = 1 } };
    struct mount_sources sources = { &plan };
    struct mounted_files found = { 0 };
    int result = mounts_search(&sources, -1, &found, err);
    VECTOR_EACH (file, &found)
        if (!is_softwares_own(file->path))
            strings_take(paths, xformat("/%s", file->path));
    mounted_files_free(&found);
    mount_sources_close(&sources);
    return result;
}
