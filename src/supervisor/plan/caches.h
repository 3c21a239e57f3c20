/* A cache is a folder in the state folder that jobs write to, and that outlasts them. In a plan it
 * is a mount with a cache's name. Its folder is caches/KEY-NAME, and holds these two. */
#pragma once

#include "supervisor/plan/plan.h"

#define CACHES_FOLDER "caches"
#define CACHE_FILES "files"
#define CACHE_FACTS "cache.json"
#define CACHE_SCHEMA "cordon.cache/1"

#define DEFAULT_CACHE_SIZE (10 * GIB)
extern const struct limit_kind cache_size_kind;

/* `place` is NULL for a tool that cordon knows. */
int draft_cache(struct plan *plan, const char *name, const char *place, const char *why,
                struct error *err);
/* From NAME[:PATH]. */
int draft_cache_word(struct plan *plan, const char *word, const char *why, struct error *err);
int draft_cache_size(struct plan *plan, const char *size, struct error *err);
/* Once the paths are settled: makes each a mount. */
int caches_settle(struct plan *plan, const struct policies *policies, const char *state_folder,
                  struct error *err);
/* Adds NAME=VALUE for each variable by which the cache's tool finds it. */
void cache_variables(const struct path_grant *cache, struct strings *variables);
