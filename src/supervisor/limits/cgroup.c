/* Decides where a job's cgroups go, makes them, and lets init in. */
#include "supervisor/limits/cgroup_parts.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/path.h"

struct cgroup *cgroups_add(struct cgroups *groups, const char *parent)
{
    AUTO_FREE char *path = path_join(parent, groups->name);
    for (size_t i = 0; i < groups->count; i++)
        if (strcmp(groups->members[i].path, path) == 0)
            return &groups->members[i];
    strings_add(&groups->paths, path);
    struct cgroup *group = &groups->members[groups->count++];
    *group = (struct cgroup){ groups->paths.items[groups->paths.count - 1], -1 };
    return group;
}

void cgroups_lack(struct cgroups *groups, const char *fix, const char *format, ...)
{
    if (groups->shortfall)
        return;
    FORMATTED(text, format);
    groups->shortfall = xstrdup(text);
    groups->fix = fix;
}

static int place(struct cgroups *groups, const struct mount_table *mounts, struct error *err)
{
    const char *named = getenv("CORDON_CGROUP");
    if (named && strcmp(named, "none") == 0) {
        cgroups_lack(groups, "unset it", "CORDON_CGROUP is none");
        return 0;
    }
    AUTO_FREE char *membership = cgroup_membership("self", err);
    if (!membership && err->number != ENOENT)
        return -1;
    bool is_named = named && *named;
    if (!is_named && membership &&
        (cgroup_mounted(mounts, "memory") || cgroup_mounted(mounts, "pids"))) {
        cgroups_place_v1(groups, mounts, membership);
        return 0;
    }
    AUTO_FREE char *own = membership ? cgroup_folder(mounts, membership, NULL) : NULL;
    if (is_named && cgroups_place_named(groups, own, named, err) < 0) {
        error_context(err, "CORDON_CGROUP");
        return error_advise(err, "name a delegated folder of cgroup v2, or unset it");
    }
    if (!is_named && own)
        cgroups_place_v2(groups, own);
    else if (!is_named)
        cgroups_lack(groups, "mount cgroup2 at /sys/fs/cgroup", "no mount shows this cgroup");
    return 0;
}

struct cgroups *cgroups_locate(const char *id, const struct mount_table *mounts, struct error *err)
{
    struct cgroups *groups = xcalloc(1, sizeof(*groups));
    groups->name = xformat(CGROUP_PREFIX "%s", id);
    groups->parent.fd = groups->leaf.fd = groups->scope.hold_fd = -1;
    if (place(groups, mounts, err) == 0)
        return groups;
    cgroups_free(groups);
    return NULL;
}

const struct strings *cgroups_paths(const struct cgroups *groups)
{
    return &groups->paths;
}

const char *cgroups_enforcer(const struct cgroups *groups, enum limit limit)
{
    return groups->enforcing[limit] ? groups->version->name : NULL;
}

const char *cgroups_shortfall(const struct cgroups *groups, const char **fix)
{
    *fix = groups->fix;
    return groups->shortfall;
}

static int cap_pids(const struct cgroup *group, uint64_t pids, struct error *err)
{
    /* The kernel refuses a cap above its highest PID, which a job could never reach anyway. */
    if (cgroup_set(group, "pids.max", pids + 1, err) < 0 && err->number != EINVAL &&
        err->number != ERANGE)
        return -1;
    return 0;
}

static int cap_cpus(struct cgroups *groups, const struct cgroup *group, struct error *err)
{
    /* A machine's first quota makes the kernel patch its own code on every CPU, so one that cannot
     * be reached is not set. */
    uint64_t millicpus = groups->limits.of[LIMIT_CPUS];
    groups->has_quota = millicpus < (uint64_t)get_nprocs_conf() * 1000;
    if (!groups->has_quota)
        return 0;
    return groups->version->cap_cpus(group, millicpus * CGROUP_PERIOD_US / 1000, err);
}

int cgroups_create(struct cgroups *groups, const struct limits *limits, bool kills_all,
                   struct error *err)
{
    groups->limits = *limits;
    if (groups->version == &cgroup_v2 && cgroups_prepare_parent(groups, err) < 0)
        return -1;
    for (size_t i = 0; i < groups->count; i++)
        if (cgroup_make(&groups->members[i], err) < 0)
            return -1;
    const struct cgroup *memory = groups->enforcing[LIMIT_MEMORY];
    const struct cgroup *pids = groups->enforcing[LIMIT_PIDS];
    const struct cgroup *cpus = groups->enforcing[LIMIT_CPUS];
    if (memory && groups->version->cap_memory(memory, limits->of[LIMIT_MEMORY], err) < 0)
        return -1;
    if (memory && kills_all && groups->version == &cgroup_v2 &&
        cgroup_set(memory, "memory.oom.group", 1, err) < 0)
        return -1;
    if (pids && cap_pids(pids, limits->of[LIMIT_PIDS], err) < 0)
        return -1;
    return cpus ? cap_cpus(groups, cpus, err) : 0;
}

bool cgroups_join_by_clone(const struct cgroups *groups)
{
    return groups->version == &cgroup_v2 && !groups->joins_by_systemd;
}

int cgroups_clone_fd(const struct cgroups *groups)
{
    return cgroups_join_by_clone(groups) ? groups->members[0].fd : -1;
}

int cgroups_attach(struct cgroups *groups, pid_t init, struct error *err)
{
    if (!groups->joins_by_systemd)
        return 0;
    struct cgroup_page members;
    if (scope_attach(&groups->scope, groups->name, init, err) < 0 ||
        cgroup_get(&groups->members[0], "cgroup.procs", &members, err) < 0)
        return -1;
    if (strtol(members.text, NULL, 10) != init)
        return error_set(err, "systemd did not move the job into cgroup %s",
                         groups->members[0].path);
    return 0;
}

int cgroups_open_tasks(const struct cgroups *groups, int fds[CGROUP_MOST_HIERARCHIES],
                       struct error *err)
{
    if (groups->version != &cgroup_v1)
        return 0;
    for (size_t i = 0; i < groups->count; i++) {
        fds[i] = openat(groups->members[i].fd, "tasks", O_WRONLY | O_CLOEXEC);
        if (fds[i] >= 0)
            continue;
        error_errno(err, "open the tasks of cgroup %s", groups->members[i].path);
        while (i > 0)
            close_fd(&fds[--i]);
        return -1;
    }
    return (int)groups->count;
}

void cgroups_free(struct cgroups *groups)
{
    if (!groups)
        return;
    for (size_t i = 0; i < groups->count; i++)
        close_fd(&groups->members[i].fd);
    close_fd(&groups->parent.fd);
    close_fd(&groups->leaf.fd);
    scope_release(&groups->scope);
    strings_free(&groups->paths);
    free(groups->parent_path);
    free(groups->shortfall);
    free(groups->name);
    free(groups);
}
