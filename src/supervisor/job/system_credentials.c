/* Chooses the credential files to keep from a job in the system that it runs on: an image, or the
 * host's /usr. */
#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/system_settings.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/image/credentials.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/included.h"

/* Each is judged as the same file in a home folder would be. What is closed to the caller is closed
 * to the job. */
static int add_if_credential(const char *path, struct strings *found, struct error *err)
{
    AUTO_CLOSE int fd = open_canonical(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
        return 0;
    if (fd < 0)
        return error_errno(err, "look for a login in %s", path);
    AUTO_FREE char *head = xrealloc(NULL, SECRET_FILE_HEAD, 1);
    AUTO_FREE char *name = xformat("%s%s", ends_with(path, ".conf") ? "" : ".", path_name(path));
    ssize_t size = read_full(fd, head, SECRET_FILE_HEAD);
    if (size < 0 || secret_file_kind(name, head, (size_t)size))
        strings_add(found, path);
    return 0;
}

/* /usr is too large to search for each job. */
static int list_on_host(struct strings *found, struct error *err)
{
    AUTO_STRINGS struct strings files = system_settings_files();
    VECTOR_EACH (path, &files)
        if (add_if_credential(*path, found, err) < 0)
            return -1;
    return 0;
}

static bool is_in_own_folder(const char *path)
{
    for (const struct writable_folder *folder = writable_folders; folder->path; folder++)
        if (path_within(path, folder->path))
            return true;
    return false;
}

int job_screen_system(struct job *job, struct error *err)
{
    AUTO_STRINGS struct strings found = { 0 };
    if (!job->image && list_on_host(&found, err) < 0)
        return -1;
    if (job->image && image_list_credentials(job->image->folder_fd, &found, err) < 0)
        return error_context(err, "image %s", job->image->name);
    VECTOR_EACH (path, &found)
        if (!is_in_own_folder(*path) &&
            !credential_file_included(job->options.plan, *path, *path + 1))
            strings_add(&job->hidden_in_system, *path);
    return 0;
}
