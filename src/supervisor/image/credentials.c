#include "supervisor/image/credentials.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/spans.h"
#include "base/text.h"
#include "supervisor/gate/usual.h"
#include "supervisor/image/store.h"
#include "supervisor/workspace/mount_search.h"

/* Another version may know other kinds of credential file. Each path after this ends with a NUL. */
#define FIRST_LINE "cordon.image-credentials/1 " CORDON_VERSION "\n"
#define LONGEST_LIST ((size_t)64 << 20)

/* What is installed here brings the keys of its own tests and examples. */
static const char *const software[] = {
    "usr/lib",         "usr/lib64",    "usr/share", "usr/local/lib",
    "usr/local/share", "usr/local/go", "opt/conda", "etc/ssl/private/ssl-cert-snakeoil.key"
};

static bool is_softwares_own(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(software); i++)
        if (path_within(path, software[i]))
            return true;
    return is_in_packages(path);
}

static int search(int root_fd, struct buffer *list, struct error *err)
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
    VECTOR_EACH (file, &found) {
        if (strcmp(file->kind, secret_unchecked.kind) == 0)
            result = error_set(err, "cordon-scan did not judge its /%s", file->path);
        if (!is_softwares_own(file->path))
            buffer_format(list, "/%s%c", file->path, '\0');
    }
    mounted_files_free(&found);
    mount_sources_close(&sources);
    return result;
}

int image_list_credentials(int folder_fd, struct strings *paths, struct error *err)
{
    AUTO_BUFFER struct buffer list = { 0 };
    if (read_file(folder_fd, STORE_CREDENTIALS, LONGEST_LIST, &list) < 0 ||
        !starts_with(buffer_text(&list), FIRST_LINE)) {
        AUTO_CLOSE int root = open_beneath(folder_fd, STORE_ROOT, O_PATH | O_DIRECTORY, 0);
        buffer_free(&list);
        buffer_add_text(&list, FIRST_LINE);
        if (root < 0)
            return error_errno(err, "search it for credential files");
        if (search(root, &list, err) < 0)
            return -1;
        replace_file(folder_fd, STORE_CREDENTIALS, list.data, list.size);
    }
    for (size_t at = strlen(FIRST_LINE); at < list.size; at += strlen(list.data + at) + 1)
        strings_add(paths, list.data + at);
    return 0;
}
