#include "supervisor/plan/included.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

/* A glob that starts so is matched against a mount's files by their paths in the job. */
#define MOUNT_GLOB "mount:"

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

char *credential_file_glob(const char *in_job)
{
    AUTO_FREE char *exact = glob_for_path(in_job);
    /* An absolute path has its leading slash already. */
    AUTO_FREE char *glob = *in_job == '/' ? xformat(MOUNT_GLOB "%s", exact + 1) : xstrdup(exact);
    return shell_quote(glob);
}
