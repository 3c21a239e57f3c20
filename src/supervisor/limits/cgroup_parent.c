/* Finds the parent of a job's cgroup on v2, where a cgroup that holds processes can give its
 * children no limits: one that is named, the caller's own, or a scope from systemd. */
#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/path.h"
#include "base/secrets/helper.h"
#include "base/word_list.h"
#include "supervisor/limits/cgroup_parts.h"

#define FIX_NAME_ONE "set CORDON_CGROUP to a delegated cgroup"
#define FIX_LOG_IN "log in through systemd, or run `loginctl enable-linger`"
#define FIX_DELEGATE "set Delegate=cpu memory pids on the unit, which for a login is user@.service"

static const struct {
    const char *name;
    enum limit limit;
} controllers[] = {
    { "memory", LIMIT_MEMORY },
    { "pids", LIMIT_PIDS },
    { "cpu", LIMIT_CPUS },
};

static bool file_allows(const char *folder, const char *file, int mode)
{
    AUTO_FREE char *path = path_join(folder, file);
    return access(path, mode) == 0;
}

static bool systemd_runs(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

/* The only cgroup that may hold both processes and children with limits. */
static bool is_root(const char *folder)
{
    return !file_allows(folder, "cgroup.type", F_OK);
}

/* Moving a process, also by clone3, needs write access to the two cgroups' common ancestor. */
static bool may_move(const char *from, const char *to)
{
    AUTO_FREE char *ancestor = cgroup_common_ancestor(from, to);
    return file_allows(ancestor, "cgroup.procs", W_OK);
}

/* Whether systemd leaves the inside of this cgroup alone. It marks those, except in old versions
 * and in the user's manager of some. A change of owner, or the unit's own file, shows it too. */
static bool is_delegated(const char *folder)
{
    char mark;
    if (getxattr(folder, "user.delegate", &mark, 1) == 1 ||
        getxattr(folder, "trusted.delegate", &mark, 1) == 1)
        return mark == '1';
    return !file_allows(folder, "..", W_OK) || !systemd_runs() ||
           scope_unit_delegates(path_name(folder));
}

static bool holds_only_this_process(const char *folder)
{
    /* Checking the plan may have started cordon-scan, which would be a second member. */
    scan_helper_stop();
    AUTO_FREE char *path = path_join(folder, "cgroup.procs");
    AUTO_FREE char *expected = xformat("%d\n", getpid());
    struct cgroup_page members;
    return cgroup_read(AT_FDCWD, path, &members) == 0 && strcmp(members.text, expected) == 0;
}

static int adopt(struct cgroups *groups, const char *folder, struct error *err)
{
    groups->parent.path = groups->parent_path = xstrdup(folder);
    struct cgroup_page offered;
    if (cgroup_open(&groups->parent, err) < 0 ||
        cgroup_get(&groups->parent, "cgroup.controllers", &offered, err) < 0)
        return -1;
    groups->version = &cgroup_v2;
    /* Every cgroup counts CPU time, with no controller. */
    struct cgroup *group = groups->enforcing[LIMIT_CPU_TIME] = cgroups_add(groups, folder);
    for (size_t i = 0; i < ARRAY_LEN(controllers); i++) {
        if (list_has(offered.text, controllers[i].name))
            groups->enforcing[controllers[i].limit] = group;
        else
            cgroups_lack(groups, FIX_DELEGATE, "the %s controller is not delegated",
                         controllers[i].name);
    }
    return 0;
}

static int adopt_own(struct cgroups *groups, const char *own, struct error *err)
{
    if (adopt(groups, own, err) < 0)
        return -1;
    if (!is_root(own)) {
        strings_take(&groups->paths, xformat("%s/%s" CGROUP_LEAF_SUFFIX, own, groups->name));
        groups->leaf.path = groups->paths.items[groups->paths.count - 1];
    }
    return 0;
}

static int adopt_scope(struct cgroups *groups, const char *own, struct error *err)
{
    if (scope_hold(&groups->scope, own, err) < 0)
        return -1;
    groups->joins_by_systemd = !may_move(own, groups->scope.jobs);
    return adopt(groups, groups->scope.jobs, err);
}

/* Where systemd runs, the root is its own, and it may turn off the controllers there. */
static bool own_will_do(const char *own)
{
    if (access(own, W_OK) != 0)
        return false;
    return is_root(own) ? !scope_offered() : holds_only_this_process(own) && is_delegated(own);
}

void cgroups_place_v2(struct cgroups *groups, const char *own)
{
    struct error err = { 0 };
    if (own_will_do(own)) {
        if (adopt_own(groups, own, &err) < 0)
            cgroups_lack(groups, FIX_NAME_ONE, "%s", err.text);
    } else if (scope_offered()) {
        if (adopt_scope(groups, own, &err) < 0)
            cgroups_lack(groups, FIX_NAME_ONE, "%s", err.text);
    } else if (systemd_runs()) {
        cgroups_lack(groups, FIX_LOG_IN, "this user has no systemd session");
    } else {
        cgroups_lack(groups, FIX_NAME_ONE, "this cgroup is %s, and systemd is not running",
                     access(own, W_OK) == 0 ? "shared with other processes" : "not writable");
    }
}

static int vet_named(const char *folder, const char *own, struct error *err)
{
    struct statfs system;
    if (statfs(folder, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(err, "%s is not a folder of cgroup v2", folder);
    if (access(folder, W_OK) < 0)
        return error_errno(err, "write to %s", folder);
    if (!own || !may_move(own, folder))
        return error_set(err, "this user may not move a process from its cgroup to %s", folder);
    AUTO_FREE char *path = path_join(folder, "cgroup.procs");
    struct cgroup_page members;
    if (!is_root(folder) && cgroup_read(AT_FDCWD, path, &members) == 0 && *members.text)
        return error_set(err, "%s holds processes, so its children can have no limits", folder);
    return 0;
}

int cgroups_place_named(struct cgroups *groups, const char *own, const char *named,
                        struct error *err)
{
    if (*named != '/')
        return error_set(err, "%s is not an absolute path", named);
    AUTO_FREE char *folder = realpath(named, NULL);
    if (!folder)
        return error_errno(err, "find %s", named);
    if (vet_named(folder, own, err) < 0 || adopt(groups, folder, err) < 0)
        return -1;
    if (!groups->enforcing[LIMIT_MEMORY] && !groups->enforcing[LIMIT_PIDS])
        return error_set(err, "%s has neither the memory nor the pids controller", folder);
    return 0;
}

int cgroups_prepare_parent(struct cgroups *groups, struct error *err)
{
    struct cgroup *leaf = &groups->leaf;
    if (leaf->path && (cgroup_make(leaf, err) < 0 || cgroup_set(leaf, "cgroup.procs", 0, err) < 0))
        return -1;
    return cgroup_share_controllers(&groups->parent, err);
}

int cgroups_restore_parent(struct cgroups *groups, struct error *err)
{
    if (groups->leaf.fd < 0)
        return 0;
    struct cgroup_page members;
    if (cgroup_withdraw_controllers(groups->parent.fd) < 0)
        return error_errno(err, "disable controllers in cgroup %s", groups->parent.path);
    if (cgroup_get(&groups->leaf, "cgroup.procs", &members, err) < 0)
        return -1;
    /* Helpers that were started meanwhile go back too. */
    char *rest = members.text;
    for (uint64_t pid; (pid = strtoull(rest, &rest, 10));)
        if (cgroup_set(&groups->parent, "cgroup.procs", pid, err) < 0 && err->number != ESRCH)
            return -1;
    close_fd(&groups->leaf.fd);
    if (rmdir(groups->leaf.path) < 0)
        return error_errno(err, "remove cgroup %s", groups->leaf.path);
    return 0;
}
