#include "supervisor/workspace/credential_files.h"

#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

/* The grant's own name is part of the path: with `--in repo/.git`, "config" is .git/config. */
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

void withheld_files_tell(struct withheld_files *files, struct inputs *inputs)
{
    struct strings *paths = &files->paths;
    if (!paths->count)
        return;
    AUTO_FREE char *names = text_few_of(paths), *first = credential_file_glob(paths->items[0]);
    bool is_one = paths->count == 1;
    notify_event(inputs->options->notifier,
                 (struct event){ .remedy = is_one ? REMEDY_INCLUDE_FILE : REMEDY_INCLUDE_ONE,
                                 .detail = first },
                 "left out %s (%s)", names, is_one ? files->first_kind : "credential files");
    strings_add_all(&inputs->left_out, paths);
    strings_free(paths);
}
