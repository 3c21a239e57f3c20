#include "supervisor/gate/links.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"

#define MOST_FOLLOWED 40 /* past this the kernel says ELOOP, so the link leads nowhere */
#define MOST_STEPS 2000

struct search {
    const struct links *links;
    int destination_fd, steps;
};

static int by_path(const void *first, const void *second)
{
    return strcmp((*(const struct output *const *)first)->path,
                  (*(const struct output *const *)second)->path);
}

void links_gather(struct links *links, const struct outputs *outputs)
{
    *links = (struct links){ 0 };
    VECTOR_EACH (output, outputs)
        if (output->target)
            *VECTOR_ADD(&links->by_path) = output;
    VECTOR_SORT(&links->by_path, by_path);
}

/* The target of a link that may still be put at `path`, or NULL. */
static const char *coming_target(const struct links *links, const char *path)
{
    const struct output wanted = { .path = (char *)path }, *key = &wanted;
    const struct output **found =
        bsearch(&key, links->by_path.items, links->by_path.count, sizeof(void *), by_path);
    return found && !output_obstacle(*found) ? (*found)->target : NULL;
}

/* NULL if no link is there. A place that cannot be looked at counts as a way out. */
static char *present_target(int destination_fd, const char *path)
{
    char target[PATH_MAX];
    AUTO_CLOSE int fd = open_beneath(destination_fd, path, O_PATH | O_NOFOLLOW, 0);
    ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target));
    if (length < 0)
        return errno == ENOENT || errno == ENOTDIR ? NULL : xstrdup("/");
    return xstrndup(target, (size_t)length);
}

/* Follows `target` and then `rest`, from `folder`. A link that is still to come may be held, so
 * what stands in its place now is followed too. */
static bool leads_out(struct search *search, const char *folder, const char *target,
                      const char *rest, int followed)
{
    if (*target == '/' || followed > MOST_FOLLOWED)
        return *target == '/';
    AUTO_FREE char *parts = xformat("%s/%s", target, rest), *at = xstrdup(folder);
    for (char *left = parts, *part; (part = strsep(&left, "/"));) {
        if (!*part || strcmp(part, ".") == 0)
            continue;
        AUTO_FREE char *joined = path_join(at, part), *before = at;
        at = path_normal(joined);
        if (!at || search->steps++ > MOST_STEPS)
            return true;
        const char *coming = coming_target(search->links, at), *after = left ? left : "";
        AUTO_FREE char *present = present_target(search->destination_fd, at);
        bool differs = coming && (!present || strcmp(coming, present) != 0);
        if (differs && leads_out(search, before, coming, after, followed + 1))
            return true;
        if (present)
            return leads_out(search, before, present, after, followed + 1);
    }
    return false;
}

bool link_leads_out(const struct links *links, int destination_fd, const struct output *link)
{
    struct search search = { links, destination_fd };
    AUTO_FREE char *folder = path_parent(link->path);
    return leads_out(&search, folder, link->target, "", 1);
}

void links_free(struct links *links)
{
    free(links->by_path.items);
}
