#include "supervisor/gate/usual.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/autorun.h"

#define KIND(name) (1U << FINDING_##name)
/* Made from sources, so it has their test keys and their pages. Nobody commits or publishes it. */
#define DERIVED (KIND(ACTIVE) | KIND(SECRET) | KIND(UNINSPECTED))
/* Other people's packages also have the settings of their own editors, workflows and installs. */
#define PACKAGES (DERIVED | KIND(AUTORUN))

/* A folder counts at any depth. With `inside`, only for the paths in it that match. */
static const struct folder {
    const char *name, *inside;
    unsigned kinds;
} folders[] = {
    { "node_modules", NULL, PACKAGES },
    { "site-packages", NULL, PACKAGES },
    { ".venv", NULL, DERIVED },
    { "venv", NULL, DERIVED },
    { ".tox", NULL, DERIVED },
    { ".nox", NULL, DERIVED },
    { "__pycache__", NULL, DERIVED },
    { ".pytest_cache", NULL, DERIVED },
    { ".mypy_cache", NULL, DERIVED },
    { ".ruff_cache", NULL, DERIVED },
    { "htmlcov", NULL, DERIVED },
    { "coverage", "lcov-report/*", DERIVED },
    { "coverage", "*.html", DERIVED },
    { "target", "debug/*", DERIVED },
    { "target", "release/*", DERIVED },
    { "target", "doc/*", DERIVED },
    { "target", "*-*-*/debug/*", DERIVED },
    { "target", "*-*-*/release/*", DERIVED },
    { "CMakeFiles", NULL, DERIVED },
    { ".next", NULL, DERIVED },
    { ".nuxt", NULL, DERIVED },
    { ".svelte-kit", NULL, DERIVED },
    { ".parcel-cache", NULL, DERIVED },
};

/* A page or its template is source code, like the scripts that it loads. */
static const char *const page_endings[] = {
    ".html", ".htm", ".xhtml", ".vue", ".svelte", ".astro", ".jsx",    ".tsx",  ".php", ".erb",
    ".ejs",  ".hbs", ".jinja", ".j2",  ".njk",    ".twig",  ".liquid", ".tmpl", ".tpl", ".mustache",
};

/* A shell or its prompt acts on these as soon as somebody enters their folder, wherever it is. */
static const char *const live_parts[] = { "*.git", ".hg", ".envrc", "*mise.toml" };
static const char *const live_names[] = { "HEAD", "config", "config.worktree", "commondir" };

/* The first folder of the path, from `*length` on, that the table has. Moves `*length` to its end.
 */
static const struct folder *next_folder(const char *path, size_t *length)
{
    for (const char *part = path + *length, *slash; (slash = strchr(part, '/')); part = slash + 1) {
        size_t size = (size_t)(slash - part);
        for (const struct folder *row = folders; row < folders + ARRAY_LEN(folders); row++) {
            if (strncmp(row->name, part, size) != 0 || row->name[size] ||
                (row->inside && fnmatch(row->inside, slash + 1, 0) != 0))
                continue;
            *length = (size_t)(slash - path);
            return row;
        }
    }
    return NULL;
}

size_t generated_folder_length(const char *path)
{
    size_t length = 0;
    next_folder(path, &length);
    return length;
}

bool is_in_packages(const char *path)
{
    size_t length = 0;
    for (const struct folder *folder; (folder = next_folder(path, &length));)
        if (folder->kinds == PACKAGES)
            return true;
    return false;
}

static bool is_live(const char *path)
{
    AUTO_FREE char *parts = xstrdup(path);
    for (size_t i = 0; i < ARRAY_LEN(live_names); i++)
        if (strcasecmp(path_name(path), live_names[i]) == 0)
            return true;
    for (char *rest = parts, *part; (part = strsep(&rest, "/"));)
        for (size_t i = 0; i < ARRAY_LEN(live_parts); i++)
            if (fnmatch(live_parts[i], part, FNM_CASEFOLD) == 0)
                return true;
    return false;
}

bool finding_is_usual(enum finding_kind kind, const char *path)
{
    size_t length = 0;
    for (size_t i = 0; kind == FINDING_ACTIVE && i < ARRAY_LEN(page_endings); i++)
        if (ends_with(path, page_endings[i]))
            return true;
    for (const struct folder *folder; (folder = next_folder(path, &length));) {
        if (!(folder->kinds & 1U << kind))
            continue;
        AUTO_FREE char *place = xstrndup(path, length);
        return !is_live(path) && (kind != FINDING_AUTORUN || !autorun_kind(place, false));
    }
    return false;
}

static bool is_shown(const struct project *project, const char *path)
{
    if (path_within(path, project->top))
        return false;
    VECTOR_EACH (folder, &project->shown)
        if (path_within(path, *folder))
            return true;
    return false;
}

/* A credential file in a mount was hidden from the job, whatever its mode. */
bool is_shown_program(const struct project *project, const char *target)
{
    if (!project || *target != '/')
        return false;
    AUTO_FREE char *normal = path_normal(target), *real = realpath(target, NULL);
    struct stat status;
    if (!normal || strcmp(normal, target) != 0 || !real || !is_shown(project, target) ||
        !is_shown(project, real) || stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & S_IXUSR))
        return false;
    AUTO_CLOSE int fd = open_canonical(real, O_RDONLY | O_NONBLOCK);
    AUTO_FREE char *head = xcalloc(SECRET_FILE_HEAD + 1, 1);
    ssize_t got = fd < 0 ? -1 : read_full(fd, head, SECRET_FILE_HEAD);
    return got >= 0 && !secret_file_kind(real + 1, head, (size_t)got);
}
