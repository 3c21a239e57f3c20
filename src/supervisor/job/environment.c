/* The job's variables. Of the caller's, only the name of its terminal and the parts of its PATH
 * that lie in a mount get through. */
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/reference.h"

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

/* An image's values for these describe the image's user, not the job's, so they are ignored. */
static const struct {
    const char *name, *value, *when_served;
} identity[] = {
    { "HOME", JOB_HOME, SERVED_HOME },
    { "USER", JOB_USER, SERVED_USER },
    { "LOGNAME", JOB_USER, SERVED_USER },
};

static const char *value_in(const struct strings *variables, const char *name)
{
    VECTOR_EACH (variable, variables)
        if (starts_with(*variable, name) && (*variable)[strlen(name)] == '=')
            return *variable + strlen(name) + 1;
    return NULL;
}

/* Sets the variable unless the plan or an earlier call has set it. */
static void add_default(struct job *job, const char *name, const char *value)
{
    if (value_in(&job->variables, name))
        return;
    VECTOR_EACH (granted, &job->options.plan->env)
        if (strcmp(granted->name, name) == 0)
            return;
    strings_take(&job->variables, xformat("%s=%s", name, value));
}

static void add_defaults(struct job *job, const struct strings *variables)
{
    VECTOR_EACH (variable, variables) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        add_default(job, name, *variable + strlen(name) + 1);
    }
}

static bool is_mounted_in_place(const struct plan *plan, const char *path)
{
    VECTOR_EACH (mount, &plan->mounts)
        if (path_within(path, mount->source) && strcmp(mount->source, mount->target) == 0)
            return true;
    return false;
}

static void add_folder(struct buffer *path, const char *folder)
{
    AUTO_FREE char *entry = xformat(":%s:", folder), *all = xformat(":%s", buffer_text(path));
    if (!strchr(folder, ':') && !strstr(all, entry))
        buffer_add_text(path, entry + 1);
}

/* A project keeps all of the caller's PATH that the job sees. Its own folders of programs may not
 * exist until the job makes them. */
static bool keeps_on_path(const struct plan *plan, const char *folder, bool has_image)
{
    if (!plan->project.top)
        return is_mounted_in_place(plan, folder);
    return path_within(folder, plan->project.top) || is_mounted_in_place(plan, folder) ||
           (!has_image && plan_shows(plan, folder));
}

/* A mounted toolchain comes first, in the order that the caller has it. */
static char *make_path(const struct plan *plan, const char *images)
{
    struct buffer path = { 0 };
    bool may_keep = (plan->mounts.count || plan->project.top) && getenv("PATH");
    AUTO_FREE char *callers = xstrdup(may_keep ? getenv("PATH") : "");
    for (char *rest = callers, *entry; (entry = strsep(&rest, ":"));) {
        AUTO_FREE char *folder = *entry == '/' ? realpath(entry, NULL) : NULL;
        if (!folder && plan->project.top && path_within(entry, plan->project.top))
            folder = xstrdup(entry);
        if (folder && keeps_on_path(plan, folder, strcmp(plan->image, IMAGE_HOST) != 0))
            add_folder(&path, folder);
    }
    VECTOR_EACH (mount, &plan->mounts) {
        struct stat status;
        AUTO_FREE char *source = path_join(mount->source, "bin");
        AUTO_FREE char *target = path_join(mount->target, "bin");
        if (!mount->is_toolchain && !mount->cache && stat(source, &status) == 0 &&
            S_ISDIR(status.st_mode))
            add_folder(&path, target);
    }
    buffer_add_text(&path, images ? images : SYSTEM_PATH);
    buffer_add_text(&path, plan->for_server ? ":" SERVED_PROGRAMS : "");
    return buffer_take(&path);
}

/* A terminal that is described only in the caller's home would be unknown to the job. */
const char *job_terminal_name(const struct job *job, const char *name)
{
    static const char *const databases[] = { "/usr/share/terminfo", "/lib/terminfo" };
    const struct image *image = job->image;
    for (size_t i = 0; name && *name && !strchr(name, '/') && i < ARRAY_LEN(databases); i++) {
        AUTO_FREE char *entry =
            xformat("%s%s/%c/%s", image ? image->root : "", databases[i], *name, name);
        if (access(entry, R_OK) == 0)
            return name;
    }
    return name ? "xterm-256color" : "dumb";
}

void job_make_environment(struct job *job)
{
    const struct plan *plan = job->options.plan;
    const struct strings *images = job->image ? &job->image->variables : &(struct strings){ 0 };
    AUTO_FREE char *path = make_path(plan, value_in(images, "PATH"));
    AUTO_FREE char *workdir = path_join(plan_workspace(plan), plan->workdir);
    add_default(job, "PATH", path);
    add_default(job, "PWD", workdir);
    for (size_t i = 0; i < ARRAY_LEN(identity); i++)
        add_default(job, identity[i].name,
                    plan->for_server ? identity[i].when_served : identity[i].value);
    add_defaults(job, &job->provisions.variables);
    add_defaults(job, images);
    if (plan_moves_workspace(plan))
        add_default(job, WORKSPACE_VARIABLE, plan_workspace(plan));
    add_default(job, "SHELL", plan->for_server ? "/bin/bash" : "/bin/sh");
    add_default(job, "LANG", "C.UTF-8");
    /* npm and pip look for updates. That would be blocked, and the user advised to grant the host.
     */
    add_default(job, "npm_config_update_notifier", "false");
    add_default(job, "PIP_DISABLE_PIP_VERSION_CHECK", "1");
    if (job->console.terminal_streams)
        add_default(job, "TERM", job_terminal_name(job, getenv("TERM")));
    /* nproc and the numerical libraries read this. With a thread for each of a large machine's
     * CPUs, they would spend the job's share, and its processes, on waiting. */
    uint64_t cpus = howmany(plan->limits.of[LIMIT_CPUS], 1000);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 || cpus < (uint64_t)CPU_COUNT(&allowed))
        add_default(job, "OMP_NUM_THREADS", amount_format(cpus, UNIT_COUNT).text);
    VECTOR_EACH (granted, &plan->env)
        strings_take(&job->variables, xformat("%s=%s", granted->name, granted->value));
}
