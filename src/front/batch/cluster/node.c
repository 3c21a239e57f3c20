/* A task of the array: its node shows that it is fit, and then runs one shard as a local batch. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/batch/cluster/scheduler.h"
#include "front/batch/cluster/shards.h"
#include "front/batch/terms.h"
#include "judges/verify/verify.h"

static int match_terms(const json_t *terms_file, const struct sandbox_options *order,
                       struct error *err)
{
    json_auto_t *own = shards_terms(order);
    const char *term;
    const json_t *value;
    json_object_foreach (own, term, value) {
        const char *wanted = json_field(json_object_get(terms_file, "terms"), term);
        if (!wanted || strcmp(wanted, json_string_value(value)) != 0)
            return error_set(err, "%s is %s here, and was %s at the batch's start; make them agree",
                             term, json_string_value(value), wanted ? wanted : "unknown");
    }
    return 0;
}

/* The other terms are the submitter's: a node may have more processors, or its own copy of a mount.
 */
static int match_inputs(const json_t *terms_file, const struct sandbox_options *order,
                        struct error *err)
{
    AUTO_STRINGS struct strings ignored = { 0 };
    json_add_texts(terms_file, "ignored", &ignored);
    AUTO_FREE char *changes =
        terms_changed_inputs(json_object_get(terms_file, RESULT_TERMS), order, &ignored);
    return changes ? error_set(err, "since the batch's start, %s", changes) : 0;
}

static int admit_node(const struct scheduler *scheduler, const struct sandbox_options *job,
                      struct cluster_task *task, struct error *err)
{
    struct utsname machine = { 0 };
    uname(&machine);
    const char *name =
        getenv(scheduler->node_variable) ? getenv(scheduler->node_variable) : machine.nodename;
    enum verdict verdict = VERDICT_UNKNOWN;
    if (match_terms(task->terms_file, job, err) < 0 ||
        match_inputs(task->terms_file, job, err) < 0 ||
        verify_admit(job->plan, job->image, &verdict, err) < 0)
        return error_context(err, "node %s takes no work", name);
    task->node = json_pack("{so ss}", "name", json_text(name), "verify", verdict_name(verdict));
    return 0;
}

/* Each attempt gets a file of its own: a node that was given up on may still be writing. */
static int claim_attempt(const char *folder, size_t shard, struct cluster_task *task,
                         struct error *err)
{
    for (;;) {
        task->results_path = shard_results(folder, shard, task->earlier.count);
        AUTO_CLOSE int fd = open(task->results_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0)
            return 0;
        if (errno != EEXIST)
            return error_errno(err, "write %s", task->results_path);
        strings_take(&task->earlier, task->results_path);
    }
}

int cluster_task_begin(const struct scheduler *scheduler, const char *folder,
                       struct batch_order *order, struct cluster_task *task, struct error *err)
{
    const char *number = scheduler ? getenv(scheduler->task_variable) : NULL;
    size_t shard = number ? strtoul(number, NULL, 10) : SIZE_MAX;
    AUTO_FREE char *terms_file = xformat("%s/" ARRAY_FILE, folder);
    AUTO_FREE char *jobs = shard_file(folder, shard, "jobs");
    task->terms_file = json_read_file(AT_FDCWD, terms_file);
    const json_t *before = json_array_get(json_object_get(task->terms_file, "lines_before"), shard);
    if (!scheduler || !before || !json_field_is(task->terms_file, "schema", ARRAY_SCHEMA))
        return error_set(err,
                         "%s has no shard for this task; " TASK_FLAG " is for those "
                         "that --engine of this version starts",
                         folder);
    if (admit_node(scheduler, &order->job, task, err) < 0 ||
        claim_attempt(folder, shard, task, err) < 0)
        return -1;
    if ((order->input_fd = open(jobs, O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "read %s", jobs);
    order->lines_before = (uint64_t)json_integer_value(before);
    order->results_path = task->results_path;
    order->terms = json_object_get(task->terms_file, RESULT_TERMS);
    order->node = task->node;
    order->jobs = MAX(order->jobs, 1);
    return 0;
}

int cluster_task_run(const struct cluster_task *task, struct batch *batch, struct error *err)
{
    json_add_texts(task->terms_file, "ignored", &batch->own_paths);
    VECTOR_EACH (path, &task->earlier) {
        AUTO_CLOSE int fd = open(*path, O_RDONLY | O_CLOEXEC);
        off_t offset = 0;
        if (fd < 0)
            return error_errno(err, "read %s", *path);
        if (results_merge(batch, fd, &offset, false, err) < 0)
            return -1;
    }
    return batch_run(batch, err);
}

void cluster_task_free(struct cluster_task *task)
{
    free(task->results_path);
    strings_free(&task->earlier);
    json_decref(task->terms_file);
    json_decref(task->node);
}
