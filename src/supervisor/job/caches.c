/* A job's caches: each is its alone while it runs, and is emptied if it ends up past its cap. */
#include <errno.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/job/steps.h"
#include "supervisor/limits/disk_watch.h"
#include "supervisor/plan/caches.h"

static int write_facts(const struct job *job, const struct held_cache *cache)
{
    const struct plan *plan = job->options.plan;
    json_auto_t *facts =
        json_pack("{ss ss so so sI ss ss}", "schema", CACHE_SCHEMA, "name", cache->grant->cache,
                  "project", json_text(plan->cache_owner), "profile", json_text(plan->profile_name),
                  "bytes", (json_int_t)cache->bytes, "job", job->id.text, "used",
                  clock_timestamp(clock_wall_ms()).text);
    return json_write_file(cache->folder_fd, CACHE_FACTS, facts);
}

/* One that cannot be counted whole could hold anything. */
static void measure(const struct job *job, struct held_cache *cache)
{
    struct disk_use use;
    AUTO_CLOSE int files = open_beneath(cache->folder_fd, CACHE_FILES, O_PATH | O_DIRECTORY, 0);
    uint64_t cap = job->options.plan->cache_size;
    bool is_counted =
        fchmodat(cache->folder_fd, CACHE_FILES, 0700, 0) == 0 && disk_count(files, &use);
    cache->bytes = is_counted ? use.bytes : 0;
    if (is_counted && use.bytes <= cap)
        return;
    cache->was_emptied = tree_empty(files) == 0;
    cache->bytes = cache->was_emptied ? 0 : cache->bytes;
    notify(job->options.notifier,
           "%s the cache %s, which %s its cap (%s); raise that with --cache-size",
           cache->was_emptied ? "emptied" : "cannot empty", cache->grant->cache,
           is_counted ? "was past" : "has a closed folder, and may be past",
           amount_format(cap, UNIT_BYTES).text);
}

static int refuse_in_use(const struct held_cache *cache, struct error *err)
{
    json_auto_t *facts = json_read_file(cache->folder_fd, CACHE_FACTS);
    error_set(err,
              "the cache %s is in use by job %s; wait for that to end, or run without the cache",
              cache->grant->cache, json_field_or(facts, "job", "that is starting"));
    err->code = ERROR_REFUSED;
    return -1;
}

static int take(struct job *job, struct held_cache *cache, struct error *err)
{
    const struct state *state = job->options.state;
    AUTO_FREE char *folder = path_parent(cache->grant->source);
    AUTO_CLOSE int all = state_folder(state, CACHES_FOLDER, err);
    if (all < 0)
        return -1;
    bool is_locked = (mkdirat(all, path_name(folder), 0700) == 0 || errno == EEXIST) &&
                     (cache->folder_fd = open_beneath(all, path_name(folder), O_RDONLY, 0)) >= 0 &&
                     flock(cache->folder_fd, LOCK_EX | LOCK_NB) == 0;
    if (!is_locked && errno == EWOULDBLOCK) {
        refuse_in_use(cache, err);
        close_fd(&cache->folder_fd);
        return -1;
    }
    if (is_locked && (mkdirat(cache->folder_fd, CACHE_FILES, 0700) == 0 || errno == EEXIST)) {
        measure(job, cache);
        if (write_facts(job, cache) == 0)
            return 0;
    }
    error_errno(err, "make the cache %s", cache->grant->cache);
    return state_advise(state, err);
}

int job_take_caches(struct job *job, struct error *err)
{
    VECTOR_EACH (mount, &job->options.plan->mounts) {
        if (!mount->cache)
            continue;
        struct held_cache *cache = VECTOR_ADD(&job->caches);
        *cache = (struct held_cache){ mount, -1 };
        if (take(job, cache, err) < 0)
            return -1;
        cache_variables(mount, &job->provisions.variables);
        *VECTOR_ADD(&job->boundary->cache_bytes) = cache->bytes;
    }
    return 0;
}

void job_leave_caches(struct job *job)
{
    VECTOR_EACH (cache, &job->caches) {
        if (cache->folder_fd >= 0 && job->may_have_run) {
            measure(job, cache);
            write_facts(job, cache);
        }
        close_fd(&cache->folder_fd);
    }
}

json_t *job_caches_json(const struct job *job)
{
    json_t *caches = json_array();
    VECTOR_EACH (cache, &job->caches)
        json_array_append_new(caches, json_pack("{ss so sI sI sb}", "name", cache->grant->cache,
                                                "path", json_text(cache->grant->target), "bytes",
                                                (json_int_t)cache->bytes, "cap",
                                                (json_int_t)job->options.plan->cache_size,
                                                "emptied", cache->was_emptied));
    return caches;
}
