/* Resolves and vets the inputs and mounts of a draft, and gives each its place in the job. */
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/job_names.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/included.h"

/* The job's own places. A mount may hide none of them, and may lie only in those that are open. */
static const struct {
    const char *path;
    bool open;
} job_places[] = {
    { "/proc", false }, { "/dev", false },      { "/sys", false }, { "/usr", true },
    { "/etc", true },   { "/workspace", true }, { "/tmp", true },  { "/home/job", true },
};

/* These are links into /usr, in the job as on most machines. */
static const char *const linked_folders[] = { "/bin", "/sbin", "/lib", "/lib32", "/lib64" };

/* No shell expands the ~ in a profile, or after the = of a flag. */
static char *expand_home(const char *given)
{
    const char *home = getenv("HOME");
    bool expands = *given == '~' && (!given[1] || given[1] == '/') && home && *home == '/';
    return expands ? xformat("%s%s", home, given + 1) : xstrdup(given);
}

char *path_settle(const char *given, struct error *err)
{
    AUTO_FREE char *path = expand_home(given);
    return place_resolve(path, err);
}

static int resolve(struct path_grant *grant, const char *state_folder,
                   int (*vet)(const char *canonical, const char *state_folder, struct error *err),
                   struct error *err)
{
    grant->source = path_settle(grant->given, err);
    if (!grant->source)
        return -1;
    /* Taken before the vetting, so that a swap during it is noticed when the place is opened. */
    struct stat status;
    bool exists = lstat(grant->source, &status) == 0;
    if (vet(grant->source, state_folder, err) < 0) {
        if (err->number == ENOENT)
            error_write_after(err, "check the path, which starts from the current folder");
        return -1;
    }
    if (!exists || S_ISLNK(status.st_mode))
        return error_set(err, "%s changed while it was checked; try again", grant->source);
    grant->is_folder = S_ISDIR(status.st_mode);
    grant->device = status.st_dev;
    grant->inode = status.st_ino;
    return 0;
}

/* A file that is granted by itself can also be named as it was given, or by its path on the host.
 */
static bool is_included(const struct plan *plan, const struct path_grant *grant)
{
    AUTO_FREE char *given = path_normal(grant->given);
    const char *place = grant->target;
    return credential_file_included(plan, place, place + (*place == '/')) ||
           (given && credential_file_included(plan, place, given)) ||
           any_glob_matches(&plan->include_credentials, grant->source + 1);
}

int paths_vet_file(const struct plan *plan, const struct path_grant *grant, struct error *err)
{
    if (grant->is_folder || is_included(plan, grant))
        return 0;
    AUTO_CLOSE int fd = open_canonical(grant->source, O_RDONLY | O_NONBLOCK);
    AUTO_FREE char *head = xrealloc(NULL, SECRET_FILE_HEAD, 1);
    ssize_t size = fd < 0 ? -1 : read_full(fd, head, SECRET_FILE_HEAD);
    if (size < 0)
        return error_errno(err, "read %s", grant->source);
    const char *kind = secret_file_kind(grant->source + 1, head, (size_t)size);
    if (!kind)
        return 0;
    AUTO_FREE char *word = credential_file_glob(grant->target);
    return error_set(err,
                     "%s is a credential file (%s); if the job must have it, add "
                     "--include-credential %s",
                     grant->source, kind, word);
}

static int settle_input(struct plan *plan, struct path_grant *input, const char *state_folder,
                        struct error *err)
{
    if (resolve(input, state_folder, place_vet, err) < 0)
        return -1;
    if (!input->target || (!*input->target && !input->is_folder)) {
        free(input->target);
        const char *name = path_name(input->given);
        bool has_name = *name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
        input->target = xstrdup(input->is_folder ? "" : has_name ? name : path_name(input->source));
    }
    for (const struct path_grant *other = plan->inputs.items; other < input; other++)
        if (!(other->is_folder && input->is_folder) && strcmp(other->target, input->target) == 0 &&
            strcmp(other->source, input->source) != 0)
            return error_set(err, "%s is at /workspace/%s already; name one of them, as PATH:NAME",
                             other->given, input->target);
    return paths_vet_file(plan, input, err);
}

/* A toolchain has its own path written into it, and that is the path by which people name it,
 * even if a link lies on the way. */
static char *own_place(const struct path_grant *mount)
{
    AUTO_FREE char *path = expand_home(mount->given);
    bool as_written = *path == '/' && !strstr(path, "..");
    for (size_t i = 0; i < ARRAY_LEN(linked_folders); i++)
        as_written &= !path_within(path, linked_folders[i]);
    char *normal = as_written ? path_normal(path) : NULL;
    return normal ? normal : xstrdup(mount->source);
}

static int vet_target(const char *target, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(job_places); i++) {
        const char *place = job_places[i].path;
        if (path_within(place, target))
            return error_set(err,
                             "a mount at %s would hide the job's own %s; give it another place, "
                             "as PATH:/mnt/NAME",
                             target, place);
        if (!job_places[i].open && path_within(target, place))
            return error_set(err,
                             "nothing can be mounted in the job's %s; give it another place, as "
                             "PATH:/mnt/NAME",
                             place);
    }
    return 0;
}

/* With a project, /workspace is only a link to it. */
static void move_into_workspace(const struct plan *plan, struct path_grant *mount)
{
    const char *below = path_below(mount->target, JOB_WORKSPACE);
    if (!below || !*below || path_within(mount->target, plan_workspace(plan)))
        return;
    AUTO_FREE char *given = mount->target;
    AUTO_FREE char *folder = path_join(plan_workspace(plan), mount->cache ? plan_part(plan) : "");
    mount->target = path_join(folder, below);
}

static int vet_place(const struct plan *plan, const struct path_grant *mount, struct error *err)
{
    for (const struct path_grant *other = plan->mounts.items; other < mount; other++)
        if (strcmp(other->target, mount->target) == 0 && strcmp(other->source, mount->source) != 0)
            return error_set(err, "%s is at %s already; give one of them another place",
                             other->given, mount->target);
    if (plan->project.top && strcmp(mount->target, plan->project.top) == 0)
        return error_set(err, "the project is at %s already; give the mount another place",
                         mount->target);
    return vet_target(mount->target, err);
}

static int settle_mount(struct plan *plan, struct path_grant *mount, const char *state_folder,
                        struct error *err)
{
    if (resolve(mount, state_folder, place_vet_mount, err) < 0)
        return -1;
    if (!mount->target)
        mount->target = own_place(mount);
    else
        move_into_workspace(plan, mount);
    return vet_place(plan, mount, err) < 0 ? -1 : paths_vet_file(plan, mount, err);
}

/* A folder's path sorts before the paths within it. */
static int compare_targets(const void *first, const void *second)
{
    return strcmp(((const struct path_grant *)first)->target,
                  ((const struct path_grant *)second)->target);
}

/* A profile and a flag may well grant the same thing. Gives the count that is left. */
static size_t drop_repeats(struct path_grant *grants, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool repeated = false;
        for (size_t j = 0; j < kept; j++)
            repeated |= !strcmp(grants[j].target, grants[i].target) &&
                        !strcmp(grants[j].source, grants[i].source);
        if (repeated)
            path_grant_free(&grants[i]);
        else
            grants[kept++] = grants[i];
    }
    return kept;
}

static int refuse(const char *what, const struct path_grant *grant, struct error *err)
{
    if (!err->number)
        err->code = ERROR_REFUSED;
    return error_context(err, "%s %s", what, grant->given);
}

int paths_settle(struct plan *plan, const char *state_folder, struct error *err)
{
    if (project_settle(plan, state_folder, err) < 0)
        return -1;
    VECTOR_EACH (input, &plan->inputs)
        if (settle_input(plan, input, state_folder, err) < 0)
            return refuse("input", input, err);
    VECTOR_EACH (mount, &plan->mounts)
        if (settle_mount(plan, mount, state_folder, err) < 0)
            return refuse("mount", mount, err);
    plan->inputs.count = drop_repeats(plan->inputs.items, plan->inputs.count);
    plan->mounts.count = drop_repeats(plan->mounts.items, plan->mounts.count);
    VECTOR_SORT(&plan->mounts, compare_targets);
    return 0;
}

bool paths_add_toolchain(struct plan *plan, const char *path, const char *state_folder)
{
    struct path_grant mount = { .given = xstrdup(path), .is_toolchain = true };
    struct error refusal;
    bool may = resolve(&mount, state_folder, place_vet_mount, &refusal) == 0 &&
               vet_target(mount.target = xstrdup(mount.source), &refusal) == 0 &&
               paths_vet_file(plan, &mount, &refusal) == 0 &&
               !(plan->project.top && path_within(mount.target, JOB_WORKSPACE) &&
                 !path_within(plan->project.top, JOB_WORKSPACE));
    VECTOR_EACH (other, &plan->mounts)
        may = may && strcmp(other->target, mount.target) != 0;
    if (!may) {
        path_grant_free(&mount);
        return false;
    }
    *VECTOR_ADD(&plan->mounts) = mount;
    VECTOR_SORT(&plan->mounts, compare_targets);
    return true;
}

int paths_add_cache(struct plan *plan, struct path_grant *cache, struct error *err)
{
    struct path_grant *mount = VECTOR_ADD(&plan->mounts);
    *mount = *cache;
    move_into_workspace(plan, mount);
    if (vet_place(plan, mount, err) < 0)
        return refuse("cache", mount, err);
    VECTOR_SORT(&plan->mounts, compare_targets);
    return 0;
}
