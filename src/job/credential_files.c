#include "job/credential_files.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "secrets/secrets.h"

/* A glob that starts so is matched against a mount's files by their paths in the job. */
#define MOUNT_GLOB "mount:"

/* The grant's own name counts: in `--in repo/.git`, "config" is git's. */
const char *credential_file_kind(const struct path_grant *grant, const char *path, const char *head,
                                 size_t size)
{
    AUTO_FREE char *named = path_join(path_name(grant->source), path);
    return secret_file_kind(named, head, size);
}

/* The two spellings that cordon suggests each have one place to match in, and so name one file. */
static bool includes(const char *glob, const char *in_job, const char *in_grant)
{
    bool is_mounted = *in_job == '/';
    if (starts_with(glob, MOUNT_GLOB))
        return is_mounted && glob_matches(glob + strlen(MOUNT_GLOB), in_job + 1);
    return (!is_mounted && glob_matches(glob, in_job)) ||
           (*glob != '/' && *in_grant && glob_matches(glob, in_grant));
}

bool credential_file_included(const struct plan *plan, const char *in_job, const char *in_grant)
{
    VECTOR_EACH (glob, &plan->include_credentials)
        if (includes(*glob, in_job, in_grant))
            return true;
    return false;
}

void withheld_files_add(struct withheld_files *files, const char *in_job, const char *kind)
{
    if (!files->paths.count)
        files->first_kind = kind;
    strings_add(&files->paths, in_job);
}

static char *word_that_includes(const char *in_job)
{
    AUTO_FREE char *exact = glob_for_path(in_job);
    /* An absolute path has its leading slash already. */
    AUTO_FREE char *glob = *in_job == '/' ? xformat(MOUNT_GLOB "%s", exact + 1) : xstrdup(exact);
    return shell_quote(glob);
}

void withheld_files_tell(struct withheld_files *files, struct job *job)
{
    struct strings *paths = &files->paths;
    if (!paths->count)
        return;
    AUTO_FREE char *names = text_few_of(paths), *first = word_that_includes(paths->items[0]);
    notify(job->order.notifier, "left out %s (%s); include %s with --include-credential %s", names,
           paths->count == 1 ? files->first_kind : "credential files",
           paths->count == 1 ? "it" : "one", first);
    VECTOR_EACH (path, paths)
        strings_add(&job->left_out, *path);
    strings_free(paths);
}
