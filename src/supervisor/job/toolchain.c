/* `python3` from pyenv must not silently become the system's. */
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/job/steps.h"

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

/* Where the caller's shell would find the command, with its folder made canonical; or NULL. */
static char *find_on_host(const char *command)
{
    AUTO_FREE char *path = *command == '/'        ? path_parent(command)
                           : strchr(command, '/') ? xstrdup("")
                                                  : xstrdup(getenv("PATH") ? getenv("PATH") : "");
    for (char *rest = path, *entry; (entry = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = path_join(entry, path_name(command));
        AUTO_FREE char *folder =
            *entry == '/' && is_program(candidate) ? realpath(entry, NULL) : NULL;
        if (folder)
            return path_join(folder, path_name(command));
    }
    return NULL;
}

/* The widest of toolchain, folder and file that may be mounted. */
static void add_mount_for(const struct job *job, const char *program, struct strings *mounts)
{
    VECTOR_EACH (mount, mounts)
        if (path_within(program, *mount))
            return;
    AUTO_FREE char *folder = path_parent(program), *toolchain = path_parent(folder);
    bool has_toolchain = !strcmp(path_name(folder), "bin") || !strcmp(path_name(folder), "shims");
    const char *choices[] = { has_toolchain ? toolchain : folder, folder, program };
    struct error refused;
    for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
        if (place_vet(choices[i], job->options.state->path, &refused) == 0) {
            strings_add(mounts, choices[i]);
            return;
        }
    }
}

bool job_advise_toolchain(const struct job *job, const char *command, bool found_inside,
                          const struct notifier *notifier)
{
    const struct plan *plan = job->options.plan;
    AUTO_FREE char *found = strcmp(plan->image, "host") == 0 ? find_on_host(command) : NULL;
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    AUTO_STRINGS struct strings mounts = { 0 };
    if (found && !plan_shows(plan, found))
        add_mount_for(job, found, &mounts);
    if (real && !plan_shows(plan, real))
        add_mount_for(job, real, &mounts);
    /* No advice for a user who has mounted that toolchain elsewhere, or has set the job's PATH. */
    VECTOR_EACH (mount, &plan->mounts)
        if (found_inside && found && path_within(found, mount->source))
            return false;
    VECTOR_EACH (variable, &plan->env)
        if (found_inside && strcmp(variable->name, "PATH") == 0)
            return false;
    if (!mounts.count || (found_inside && *command == '/'))
        return false;
    AUTO_BUFFER struct buffer flags = { 0 };
    VECTOR_EACH (mount, &mounts) {
        AUTO_FREE char *word = shell_quote(*mount);
        buffer_format(&flags, " --mount %s", word);
    }
    notify_event(notifier, (struct event){ .remedy = REMEDY_MOUNT_TOOLCHAIN, .detail = flags.data },
                 "your %s is %s, which the job cannot see%s", path_name(command),
                 plan_shows(plan, found) ? real : found,
                 found_inside ? ", so it ran the system's" : "");
    return true;
}
