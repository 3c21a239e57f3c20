#include "supervisor/plan/caches.h"

#include <string.h>
#include <unistd.h>

#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/plan/policy.h"

#define LONGEST_NAME 40
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

const struct limit_kind cache_size_kind = { "cache_size", "--cache-size", UNIT_BYTES, MIB,
                                            1024 * GIB * 1024 };

static const struct tool {
    const char *name, *place;
    const char *variables[2][2]; /* each names this folder of the cache */
} tools[] = {
    { "npm", "~/.npm", { { "npm_config_cache", "" } } },
    { "pip", "~/.cache/pip", { { "PIP_CACHE_DIR", "" } } },
    { "cargo", "~/.cargo", { { "CARGO_HOME", "" } } },
    { "go", "~/.cache/go", { { "GOMODCACHE", "mod" }, { "GOCACHE", "build" } } },
    { "uv", "~/.cache/uv", { { "UV_CACHE_DIR", "" } } },
};

static const struct tool *tool_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (strcmp(tools[i].name, name) == 0)
            return &tools[i];
    return NULL;
}

void cache_variables(const struct path_grant *cache, struct strings *variables)
{
    const struct tool *tool = tool_named(cache->cache);
    for (size_t i = 0; tool && i < ARRAY_LEN(tool->variables) && tool->variables[i][0]; i++) {
        AUTO_FREE char *folder = path_join(cache->target, tool->variables[i][1]);
        strings_take(variables, xformat("%s=%s", tool->variables[i][0], folder));
    }
}

/* A ~ is the job's home, and a relative path starts from the workspace. */
static char *place_in_job(const char *place)
{
    AUTO_FREE char *path = *place == '~'   ? xformat(JOB_HOME "/%s", place + 1)
                           : *place == '/' ? xstrdup(place)
                                           : path_join(JOB_WORKSPACE, place);
    return strstr(place, "..") ? NULL : path_normal(path);
}

int draft_cache(struct plan *plan, const char *name, const char *place, const char *why,
                struct error *err)
{
    if (!*name || name[strspn(name, NAME_CHARACTERS)] || strlen(name) > LONGEST_NAME)
        return error_set(err, "a cache's name is up to %d letters, digits, dots, _ and -",
                         LONGEST_NAME);
    if (!place && !tool_named(name))
        return error_set(err,
                         "cordon knows where npm, pip, cargo, go and uv keep their caches; for "
                         "another, say where the job has it, as in %s:~/.cache/%s",
                         name, name);
    AUTO_FREE char *target = place_in_job(place ? place : tool_named(name)->place);
    if (!target)
        return error_set(err, "%s has a .. in it; give the place in the job without one", place);
    VECTOR_EACH (other, &plan->caches) {
        if (strcmp(other->cache, name) != 0)
            continue;
        return strcmp(other->target, target) == 0
                   ? 0
                   : error_set(err, "the cache %s is at %s already", name, other->target);
    }
    *VECTOR_ADD(&plan->caches) = (struct path_grant){ .given = xstrdup(name),
                                                      .target = xstrdup(target),
                                                      .why = xstrdup_or_null(why),
                                                      .cache = xstrdup(name),
                                                      .is_folder = true };
    AUTO_FREE char *what = xformat("%s:%s", name, target);
    draft_list(plan, "cache", what, why);
    return 0;
}

int draft_cache_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    const char *colon = strchr(word, ':');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, ":"));
    return draft_cache(plan, name, colon ? colon + 1 : NULL, why, err);
}

int draft_cache_size(struct plan *plan, const char *size, struct error *err)
{
    return amount_of_kind(&cache_size_kind, size, &plan->cache_size, err);
}

/* The project; else the input folder at the top of the workspace; else the current folder. */
static char *find_owner(const struct plan *plan)
{
    if (plan->project.top)
        return path_join(plan->project.top, plan->project.part);
    VECTOR_EACH (input, &plan->inputs)
        if (input->is_folder && !*input->target)
            return xstrdup(input->source);
    return getcwd(NULL, 0);
}

static int settle_size(struct plan *plan, const struct policies *policies, struct error *err)
{
    uint64_t size = plan->cache_size ? plan->cache_size : DEFAULT_CACHE_SIZE;
    VECTOR_EACH (policy, &policies->all) {
        /* A policy's ceiling on what a job writes holds for each cache too. */
        uint64_t ceiling = policy->limits.of[LIMIT_DISK];
        if (!policy->caches)
            return error_refuse(err, "host policy %s: no cache is allowed; drop %s", policy->path,
                                plan->caches.items[0].cache);
        if (ceiling && plan->cache_size > ceiling)
            return error_refuse(err, "host policy %s: a cache holds at most %s; lower --cache-size",
                                policy->path, amount_format(ceiling, UNIT_BYTES).text);
        size = ceiling && ceiling < size ? ceiling : size;
    }
    plan->cache_size = size;
    return 0;
}

int caches_settle(struct plan *plan, const struct policies *policies, const char *state_folder,
                  struct error *err)
{
    if (!plan->caches.count) {
        plan->cache_size = 0;
        return 0;
    }
    if (strcmp(plan->isolation, "vm") == 0)
        return error_refuse(err, "a VM cannot write to a folder of the host, so it has no caches; "
                                 "drop --cache, or use --isolation gvisor");
    if (!(plan->cache_owner = find_owner(plan)))
        return error_errno(err, "find the current folder, which the caches belong to");
    AUTO_FREE char *state = place_resolve(state_folder, err);
    if (!state || settle_size(plan, policies, err) < 0)
        return -1;
    AUTO_FREE char *both = xformat("%s/%s", plan->cache_owner, plan->profile_name);
    struct digest_text key = digest_hex(digest_of(both, strlen(both)));
    while (plan->caches.count) {
        struct path_grant cache = plan->caches.items[--plan->caches.count];
        cache.source =
            xformat("%s/" CACHES_FOLDER "/%.24s-%s/" CACHE_FILES, state, key.text, cache.cache);
        if (paths_add_cache(plan, &cache, err) < 0)
            return -1;
    }
    return 0;
}
