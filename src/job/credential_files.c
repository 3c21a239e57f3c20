#include "job/credential_files.h"

#include "base/path.h"
#include "base/text.h"
#include "secrets/secrets.h"

/* The grant's own name counts: in `--in repo/.git`, "config" is git's. */
const char *credential_file_kind(const struct path_grant *grant, const char *path, const char *head,
                                 size_t size)
{
    AUTO_FREE char *named = path_join(path_name(grant->source), path);
    return secret_file_kind(named, head, size);
}

void withheld_files_add(struct withheld_files *files, const char *in_job, const char *kind)
{
    if (!files->paths.count)
        files->first_kind = kind;
    strings_add(&files->paths, in_job);
}

void withheld_files_tell(struct withheld_files *files, struct job *job)
{
    struct strings *paths = &files->paths;
    if (!paths->count)
        return;
    AUTO_FREE char *names = text_few_of(paths), *first = credential_file_glob(paths->items[0]);
    notify(job->order.notifier, "left out %s (%s); include %s with --include-credential %s", names,
           paths->count == 1 ? files->first_kind : "credential files",
           paths->count == 1 ? "it" : "one", first);
    VECTOR_EACH (path, paths)
        strings_add(&job->left_out, *path);
    strings_free(paths);
}
