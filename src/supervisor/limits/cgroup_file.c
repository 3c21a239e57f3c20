#include "supervisor/limits/cgroup_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/cgroup_text.h"
#include "base/units.h"
#include "base/word_list.h"

static const char *const shared_controllers[] = { "memory", "pids", "cpu" };

int cgroup_read(int dir_fd, const char *file, struct cgroup_page *page)
{
    AUTO_CLOSE int fd = openat(dir_fd, file, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, page->text, sizeof(page->text) - 1);
    page->text[size < 0 ? 0 : size] = '\0';
    return size < 0 ? -1 : 0;
}

int cgroup_get(const struct cgroup *group, const char *file, struct cgroup_page *page,
               struct error *err)
{
    if (cgroup_read(group->fd, file, page) < 0)
        return error_errno(err, "read %s of cgroup %s", file, group->path);
    return 0;
}

int cgroup_set(const struct cgroup *group, const char *file, uint64_t value, struct error *err)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, value);
    if (write_setting(group->fd, file, text) < 0)
        return error_errno(err, "set %s of cgroup %s to %s", file, group->path, text);
    return 0;
}

int cgroup_open(struct cgroup *group, struct error *err)
{
    group->fd = open(group->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return group->fd < 0 ? error_errno(err, "open cgroup %s", group->path) : 0;
}

int cgroup_make(struct cgroup *group, struct error *err)
{
    if (mkdir(group->path, 0755) < 0)
        return error_errno(err, "make cgroup %s", group->path);
    if (cgroup_open(group, err) == 0)
        return 0;
    rmdir(group->path);
    return -1;
}

char *cgroup_membership(const char *process, struct error *err)
{
    AUTO_FREE char *path = xformat("/proc/%s/cgroup", process);
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(AT_FDCWD, path, MIB, &text) == 0)
        return buffer_take(&text);
    error_errno(err, "read %s", path);
    return NULL;
}

int cgroup_share_controllers(const struct cgroup *group, struct error *err)
{
    struct cgroup_page offered, shared;
    if (cgroup_get(group, "cgroup.controllers", &offered, err) < 0 ||
        cgroup_get(group, "cgroup.subtree_control", &shared, err) < 0)
        return -1;
    /* One write: pids or cpu alone would turn a cgroup that holds processes into a threaded one. */
    AUTO_BUFFER struct buffer change = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(shared_controllers); i++) {
        const char *name = shared_controllers[i];
        if (list_has(offered.text, name) && !list_has(shared.text, name))
            buffer_format(&change, "+%s ", name);
    }
    if (change.size && write_setting(group->fd, "cgroup.subtree_control", change.data) < 0)
        return error_errno(err, "enable controllers in cgroup %s", group->path);
    return 0;
}

int cgroup_withdraw_controllers(int dir_fd)
{
    struct cgroup_page shared;
    if (cgroup_read(dir_fd, "cgroup.subtree_control", &shared) < 0)
        return -1;
    AUTO_BUFFER struct buffer change = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(shared_controllers); i++)
        if (list_has(shared.text, shared_controllers[i]))
            buffer_format(&change, "-%s ", shared_controllers[i]);
    return change.size ? write_setting(dir_fd, "cgroup.subtree_control", change.data) : 0;
}
