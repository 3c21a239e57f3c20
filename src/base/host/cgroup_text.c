#include "base/host/cgroup_text.h"

#include <string.h>

#include "base/path.h"
#include "base/word_list.h"

uint64_t cgroup_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    while (*text) {
        if (strncmp(text, key, length) == 0 && text[length] == ' ')
            return strtoull(text + length, NULL, 10);
        text = strchrnul(text, '\n');
        text += *text != '\0';
    }
    return 0;
}

uint64_t cgroup_cap(const char *text)
{
    char *rest;
    uint64_t cap = strtoull(text, &rest, 10);
    if (rest == text)
        return CGROUP_NO_CAP;
    uint64_t period = strtoull(rest, NULL, 10);
    if (period == 0)
        return cap;
    /* The kernel takes no quota under a millisecond. */
    uint64_t quota = cap * CGROUP_PERIOD_US / period;
    return quota < 1000 ? 1000 : quota;
}

static bool mount_serves(const struct mount_entry *mount, const char *controller)
{
    if (!controller)
        return strcmp(mount->type, "cgroup2") == 0;
    return strcmp(mount->type, "cgroup") == 0 && list_has(mount->options, controller);
}

bool cgroup_mounted(const struct mount_table *mounts, const char *controller)
{
    VECTOR_EACH (mount, &mounts->entries)
        if (mount_serves(mount, controller))
            return true;
    return false;
}

/* Each line is "NUMBER:CONTROLLERS:PATH". */
static char *member_path(const char *membership, const char *controller)
{
    AUTO_FREE char *copy = xstrdup(membership);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *list = strsep(&line, ":");
        if (line && (controller ? list_has(list, controller) : !*list))
            return xstrdup(line);
    }
    return NULL;
}

char *cgroup_folder(const struct mount_table *mounts, const char *membership,
                    const char *controller)
{
    AUTO_FREE char *path = member_path(membership, controller);
    /* Outside the reader's cgroup namespace, a path starts with "..". */
    if (!path || path_within(path, "/.."))
        return NULL;
    const struct mount_entry *best = NULL;
    VECTOR_EACH (mount, &mounts->entries) {
        if (!mount_serves(mount, controller) || !path_within(path, mount->root))
            continue;
        bool hides_best = best && path_within(best->path, mount->path);
        if (!best || hides_best || (mount->writable && !best->writable))
            best = mount;
    }
    if (!best)
        return NULL;
    const char *below = path_below(path, best->root);
    return *below ? path_join(best->path, below) : xstrdup(best->path);
}

char *cgroup_common_ancestor(const char *first, const char *second)
{
    char *ancestor = xstrdup(first);
    while (!path_within(second, ancestor) && strlen(ancestor) > 1) {
        char *parent = path_parent(ancestor);
        free(ancestor);
        ancestor = parent;
    }
    return ancestor;
}
