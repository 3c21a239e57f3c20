#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host/places.h"
#include "base/path.h"

struct walk {
    const char *given;
    const char *start; /* the current folder, or NULL for an absolute path */
    char *place;       /* canonical */
    bool steered;      /* a link in the current folder has chosen the way */
};

static void move_to(struct walk *walk, char *place)
{
    free(walk->place);
    walk->place = place;
}

static int follow_link(struct walk *walk, struct error *err)
{
    struct stat status;
    if (lstat(walk->place, &status) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "reach %s", walk->given);
    if (!S_ISLNK(status.st_mode))
        return 0;
    walk->steered |= walk->start && path_within(walk->place, walk->start);
    char *target = realpath(walk->place, NULL);
    if (!target)
        return error_errno(err, "follow the symlink %s", walk->place);
    move_to(walk, target);
    return 0;
}

static int step(struct walk *walk, const char *part, struct error *err)
{
    if (strcmp(part, ".") == 0)
        return 0;
    bool up = strcmp(part, "..") == 0;
    move_to(walk, up ? path_parent(walk->place) : path_join(walk->place, part));
    if (!up && follow_link(walk, err) < 0)
        return -1;
    if (walk->steered && !path_within(walk->place, walk->start))
        return error_set(err,
                         "a symlink leads %s out of the current folder, to %s; if you mean that "
                         "place, name it by its own path",
                         walk->given, walk->place);
    return 0;
}

char *place_resolve(const char *given, struct error *err)
{
    AUTO_FREE char *start = *given == '/' ? NULL : getcwd(NULL, 0);
    if (*given != '/' && !start) {
        error_write_errno(err, "find the current folder");
        return NULL;
    }
    struct walk walk = { .given = given, .start = start, .place = xstrdup(start ? start : "/") };
    AUTO_FREE char *parts = xstrdup(given);
    char *rest = NULL;
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (step(&walk, part, err) < 0) {
            free(walk.place);
            return NULL;
        }
    }
    return walk.place;
}
