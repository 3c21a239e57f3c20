#include "supervisor/network/host_variables.h"

#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"

/* Each is a list of places that code is loaded from. */
static const char *const lists[] = {
    "PATH=",     "PYTHONPATH=",      "PYTHONHOME=", "PYTHONUSERBASE=", "NODE_PATH=", "GOROOT=",
    "PERL5LIB=", "LD_LIBRARY_PATH=", "LD_PRELOAD=", "BASH_ENV=",       "RUBYLIB=",   "GEM_PATH=",
};

static bool is_in_virtual_environment(const char *place)
{
    AUTO_FREE char *above = path_parent(place), *marker = path_join(above, "pyvenv.cfg");
    return access(marker, F_OK) == 0;
}

/* The gate lets programs into a project. Elsewhere it does so for installs alone. */
static bool is_left_by_jobs(const struct plan *plan, const char *destination, const char *place)
{
    if ((plan->project.top && path_within(place, plan->project.top)) ||
        ends_with(place, "/node_modules/.bin"))
        return true;
    return destination && path_within(place, destination) && is_in_virtual_environment(place);
}

static char *without_such_places(const struct plan *plan, const char *destination,
                                 const char *variable, size_t name_size)
{
    AUTO_FREE char *places = xstrdup(variable + name_size);
    struct buffer kept = { 0 };
    size_t count = 0;
    buffer_add(&kept, variable, name_size);
    for (char *rest = places, *place; (place = strsep(&rest, ":"));) {
        AUTO_FREE char *real = *place == '/' ? realpath(place, NULL) : NULL;
        if (!is_left_by_jobs(plan, destination, place) &&
            !(real && is_left_by_jobs(plan, destination, real)))
            buffer_format(&kept, "%s%s", count++ ? ":" : "", place);
    }
    return buffer_take(&kept);
}

struct strings host_variables(const struct plan *plan, const char *destination)
{
    struct strings all = { 0 };
    for (char **variable = environ; *variable; variable++) {
        size_t name_size = 0;
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            if (starts_with(*variable, lists[i]))
                name_size = strlen(lists[i]);
        if (name_size)
            strings_take(&all, without_such_places(plan, destination, *variable, name_size));
        /* Yarn has Node load a file of the project this way. */
        else if (!starts_with(*variable, "NODE_OPTIONS=") || !plan->project.top ||
                 !strstr(*variable, plan->project.top))
            strings_add(&all, *variable);
    }
    return all;
}
