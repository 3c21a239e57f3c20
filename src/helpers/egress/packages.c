#include "helpers/egress/packages.h"

#include <ctype.h>
#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"
#include "supervisor/network/paths.h"

#define LONGEST_NAME 214
/* With no other character in it, a path means the same to every server. */
#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+!@/"

#define NPM_AUDITS "-/npm/v1/security/advisories/bulk -/npm/v1/security/audits/quick"
static const char *const source_endings[] = { ".tar.gz", ".zip", ".tar.bz2", ".tar.xz",
                                              ".tgz",    ".tar", ".tbz",     ".txz" };
/* What an index keeps beside a file, under the file's name. */
static const char *const companion_endings[] = { ".metadata", ".asc", ".provenance" };

/* The decoded path, for the caller to free. NULL if it could be read in two ways. */
static char *plain_path(const char *target)
{
    AUTO_FREE char *path = target_decoded(target);
    if (!path || path[strspn(path, PATH_CHARACTERS)] || strstr(path, "//") || strstr(path, "/./") ||
        strstr(path, "/../") || ends_with(path, "/.") || ends_with(path, "/.."))
        return NULL;
    return xstrdup(path);
}

/* What follows the registry's own path, which is the rule's first. NULL if it is not there. */
static const char *below_root(const struct rule *rule, const char *path)
{
    AUTO_FREE char *root =
        target_decoded(rule->grant.paths.count ? rule->grant.paths.items[0] : "/");
    return root && path ? path_below(path, root) : NULL;
}

static bool is_audit(const struct rule *rule, const char *target)
{
    AUTO_FREE char *path = strchr(target, '?') ? NULL : plain_path(target);
    const char *rest = below_root(rule, path);
    return rest && list_has(NPM_AUDITS, rest) && strcmp(rule->grant.registry, "npm") == 0;
}

/* NAME, NAME/VERSION or NAME/-/FILE.tgz, where NAME may be @SCOPE/NAME. */
static char *npm_name(const char *rest)
{
    const char *bare = rest && *rest == '@' ? strchr(rest, '/') : rest;
    if (!bare || strchr("-._", *rest))
        return NULL;
    bare += bare != rest;
    const char *end = strchrnul(bare, '/');
    bool fits =
        !*end || !strchr(end + 1, '/') || (starts_with(end, "/-/") && ends_with(end, ".tgz"));
    return fits && end > bare ? xstrndup(rest, (size_t)(end - rest)) : NULL;
}

/* PEP 503: lower case, and one dash for each run of dashes, dots and underscores. */
static char *pip_normal(const char *name, size_t length)
{
    char *normal = xcalloc(length + 1, 1), *to = normal;
    for (size_t i = 0; i < length; i++)
        if (!strchr("-._", name[i]))
            *to++ = (char)tolower((unsigned char)name[i]);
        else if (to == normal || to[-1] != '-')
            *to++ = '-';
    return normal;
}

/* A wheel's name has no dash. A source archive's may, so its version starts at the last one. */
static char *pip_file_name(const char *given)
{
    AUTO_FREE char *file = xstrdup(given);
    for (size_t i = 0; i < ARRAY_LEN(companion_endings); i++)
        if (ends_with(given, companion_endings[i]))
            *strrchr(file, '.') = '\0';
    const char *dash = ends_with(file, ".whl") ? strchr(file, '-') : NULL;
    for (size_t i = 0; i < ARRAY_LEN(source_endings); i++)
        if (ends_with(file, source_endings[i]))
            dash = strrchr(file, '-');
    return dash && isdigit((unsigned char)dash[1]) ? pip_normal(file, (size_t)(dash - file)) : NULL;
}

/* A project's page is NAME/ in the index. A file may be anywhere. */
static char *pip_name(const char *path, const char *rest)
{
    char *name = pip_file_name(path_name(path));
    if (name || !rest)
        return name;
    const char *end = strchrnul(rest, '/');
    bool is_page = !*end || !end[1] || strcmp(end, "/index.html") == 0;
    return is_page ? pip_normal(rest, (size_t)(end - rest)) : NULL;
}

static bool is_pip(const struct rule *rule)
{
    return strcmp(rule->grant.registry, "pip") == 0;
}

static char *package_name(const struct rule *rule, const char *target)
{
    AUTO_FREE char *path = plain_path(target);
    const char *rest = below_root(rule, path);
    return !path ? NULL : is_pip(rule) ? pip_name(path, rest) : npm_name(rest);
}

static bool is_allowed(const struct rule *rule, const char *name)
{
    VECTOR_EACH (glob, &rule->grant.packages.allow) {
        AUTO_FREE char *normal = is_pip(rule) ? pip_normal(*glob, strlen(*glob)) : xstrdup(*glob);
        if (fnmatch(normal, name, 0) == 0)
            return true;
    }
    return !rule->grant.packages.allow.count;
}

/* False if it would be one too many. */
static bool count_package(struct rule *rule, const char *name)
{
    static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&counting);
    bool known = false, has_room = rule->fetched.count < rule->grant.packages.max_count;
    VECTOR_EACH (fetched, &rule->fetched)
        known |= strcmp(*fetched, name) == 0;
    if (!known && has_room)
        strings_add(&rule->fetched, name);
    pthread_mutex_unlock(&counting);
    return known || has_room;
}

static int judge_package(struct rule *rule, const char *target, struct objection *objection)
{
    AUTO_FREE char *name = package_name(rule, target);
    if (!name || !*name || strlen(name) > LONGEST_NAME)
        return object(objection, REFUSAL_PACKAGE, "%.100s names no package", target);
    if (!is_allowed(rule, name))
        return object(objection, REFUSAL_PACKAGE, "%.100s is not in packages.allow", name);
    if (rule->grant.packages.max_count && !count_package(rule, name))
        return object(objection, REFUSAL_PACKAGE, "%.100s is past packages.max_count", name);
    return 0;
}

int registry_judge(struct rule *rule, const char *method, const char *target,
                   struct objection *objection)
{
    const struct package_bounds *bounds = &rule->grant.packages;
    if (registry_charge(rule, 0, objection) < 0)
        return -1;
    if (strcmp(method, "POST") == 0 && is_audit(rule, target))
        return 0;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return object(objection, REFUSAL_REQUEST, "%.20s to a registry, which is read-only",
                      method);
    return bounds->allow.count || bounds->max_count ? judge_package(rule, target, objection) : 0;
}

int registry_charge(struct rule *rule, uint64_t bytes, struct objection *objection)
{
    uint64_t most = rule->grant.packages.max_bytes;
    if (__atomic_add_fetch(&rule->fetched_bytes, bytes, __ATOMIC_RELAXED) <= most || !most)
        return 0;
    return object(objection, REFUSAL_PACKAGE, "more was fetched than packages.max_bytes");
}
