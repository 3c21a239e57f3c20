#include "base/host/host_variables.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/path.h"
#include "base/text.h"

/* Each is a list of places that code is loaded from. */
static const char *const lists[] = {
    "PATH=",     "PYTHONPATH=",      "PYTHONHOME=", "PYTHONUSERBASE=", "NODE_PATH=", "GOROOT=",
    "PERL5LIB=", "LD_LIBRARY_PATH=", "LD_PRELOAD=", "BASH_ENV=",       "RUBYLIB=",   "GEM_PATH=",
};

/* Each names settings that can choose a program, or where a login goes. Yarn has Node load a file
 * of the project with the last. */
static const char *const settings[] = {
    "PIP_CONFIG_FILE=", "NPM_CONFIG_USERCONFIG=", "NPM_CONFIG_GLOBALCONFIG=", "GOENV=",
    "CARGO_HOME=",      "UV_CONFIG_FILE=",        "XDG_CONFIG_HOME=",         "NODE_OPTIONS=",
};

static bool is_in_virtual_environment(const char *place)
{
    AUTO_FREE char *above = path_parent(place), *marker = path_join(above, "pyvenv.cfg");
    return access(marker, F_OK) == 0;
}

int project_remember(const struct state *state, const char *top, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, PROJECTS_FOLDER, err);
    if (folder < 0)
        return -1;
    AUTO_CLOSE int mark = openat(folder, digest_hex(digest_of(top, strlen(top))).text,
                                 O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (mark >= 0 && futimens(mark, NULL) == 0)
        return 0;
    error_errno(err, "note that %s is a project", top);
    return state_advise(state, err);
}

/* A mark that cannot be looked for may be there. */
static bool was_in_project(const char *place)
{
    AUTO_FREE char *state = state_path(&(struct error){ 0 });
    for (size_t length = 1; state && *place == '/' && length <= strlen(place); length++) {
        length += strcspn(place + length, "/");
        AUTO_FREE char *mark =
            xformat("%s/" PROJECTS_FOLDER "/%s", state, digest_hex(digest_of(place, length)).text);
        if (access(mark, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR && errno != EACCES))
            return true;
    }
    return false;
}

/* The gate lets programs into a project. Elsewhere it does so for installs alone, but source code
 * passes everywhere. */
static bool is_left_by_jobs(const struct job_places *places, const char *place, bool has_programs)
{
    if ((places->project && path_within(place, places->project)) ||
        ends_with(place, "/node_modules/.bin") || was_in_project(place))
        return true;
    VECTOR_EACH (folder, &places->folders)
        if (path_within(place, *folder))
            return !has_programs || is_in_virtual_environment(place);
    return false;
}

static char *without_places(const struct job_places *places, const char *variable)
{
    size_t name_size = strcspn(variable, "=") + 1, count = 0;
    AUTO_FREE char *list = xstrdup(variable + name_size);
    bool has_programs = starts_with(variable, "PATH=");
    struct buffer kept = { 0 };
    buffer_add(&kept, variable, name_size);
    for (char *rest = list, *place; (place = strsep(&rest, ":"));) {
        AUTO_FREE char *real = *place == '/' ? realpath(place, NULL) : NULL;
        if (!is_left_by_jobs(places, place, has_programs) &&
            !(real && is_left_by_jobs(places, real, has_programs)))
            buffer_format(&kept, "%s%s", count++ ? ":" : "", place);
    }
    return buffer_take(&kept);
}

static bool is_one_of(const char *variable, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(variable, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

struct strings host_variables(const struct job_places *places, const struct notifier *notifier)
{
    static const struct job_places no_job;
    struct strings all = { 0 };
    places = places ? places : &no_job;
    AUTO_FREE char *inside = places->project ? xformat("%s/", places->project) : NULL;
    for (char **variable = environ; *variable; variable++) {
        if (is_one_of(*variable, lists, ARRAY_LEN(lists)))
            strings_take(&all, without_places(places, *variable));
        else if (inside && is_one_of(*variable, settings, ARRAY_LEN(settings)) &&
                 strstr(*variable, inside))
            notify(notifier, "ignored %.*s on the host, as it names a file that a job can write",
                   (int)strcspn(*variable, "="), *variable);
        else
            strings_add(&all, *variable);
    }
    return all;
}
