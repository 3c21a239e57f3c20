/* A task of the array: its node shows that it is fit, and then runs one shard as a local batch. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/batch/slurm/shards.h"
#include "front/batch/slurm/slurm.h"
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
    size_t index;
    const json_t *path;
    json_array_foreach (json_object_get(terms_file, "ignored"), index, path)
        strings_add(&ignored, json_string_value(path));
    json_t *before = json_object_get(terms_file, RESULT_TERMS);
    json_auto_t *now = json_copy(before);
    json_object_update_new(now, terms_of_inputs(order, &ignored));
    AUTO_FREE char *changes = terms_changes(before, now);
    return changes ? error_set(err, "since the batch's start, %s", changes) : 0;
}

/* Slurm sends SIGTSTP before it suspends a task, and that stays pending. */
static bool is_cancelled(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigdelset(&pending, SIGTSTP) == 0 &&
           !sigisemptyset(&pending);
}

/* It exits with the verdict, and writes down the first reason against. */
static _Noreturn void become_verify(const struct sandbox_options *job, int reason_fd)
{
    struct verify_order order = { job->plan, .is_cancelled = is_cancelled, .image = job->image };
    struct verification verification;
    struct error err;
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGTERM, 0UL, 0UL, 0UL);
    if (verify_run(&order, &verification, &err) < 0) {
        write_all(reason_fd, err.text, strlen(err.text));
        _exit(VERDICT_UNKNOWN);
    }
    enum verdict verdict = verification_verdict(&verification);
    VECTOR_EACH (check, &verification.checks) {
        if (check->verdict != verdict)
            continue;
        AUTO_FREE char *reason = xformat("%s: %s", check->id, check->observed);
        write_all(reason_fd, reason, strlen(reason));
        break;
    }
    _exit((int)verdict);
}

/* Verify moves its process into other namespaces for good, so it gets one of its own. */
static int pass_verify(const struct sandbox_options *job, enum verdict *verdict, struct error *err)
{
    AUTO_CLOSE int reason_fd = memfd_create("reason", MFD_CLOEXEC);
    pid_t pid = reason_fd < 0 ? -1 : fork();
    if (pid == 0)
        become_verify(job, reason_fd);
    int status;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(err, "run verify");
    char reason[400] = "";
    bool concluded = WIFEXITED(status) && pread(reason_fd, reason, sizeof(reason) - 1, 0) > 0;
    *verdict = concluded ? (enum verdict)WEXITSTATUS(status) : VERDICT_UNKNOWN;
    if (*verdict == VERDICT_PASS || *verdict == VERDICT_WAIVED)
        return 0;
    return error_set(err, "verify says %s (%s); run cordon verify there with the same flags",
                     verdict_name(*verdict), concluded ? reason : "it died");
}

static int admit_node(const struct sandbox_options *job, struct slurm_task *task, struct error *err)
{
    struct utsname machine = { 0 };
    uname(&machine);
    const char *name = getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : machine.nodename;
    enum verdict verdict = VERDICT_UNKNOWN;
    if (match_terms(task->terms_file, job, err) < 0 ||
        match_inputs(task->terms_file, job, err) < 0 || pass_verify(job, &verdict, err) < 0)
        return error_context(err, "node %s takes no work", name);
    task->node = json_pack("{so ss}", "name", json_text(name), "verify", verdict_name(verdict));
    return 0;
}

/* Each attempt gets a file of its own: a node that Slurm has given up on may still be writing. */
static int claim_attempt(const char *folder, size_t shard, struct slurm_task *task,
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

int slurm_task_begin(const char *folder, struct batch_order *order, struct slurm_task *task,
                     struct error *err)
{
    const char *number = getenv("SLURM_ARRAY_TASK_ID");
    size_t shard = number ? strtoul(number, NULL, 10) : SIZE_MAX;
    AUTO_FREE char *terms_file = xformat("%s/" ARRAY_FILE, folder);
    AUTO_FREE char *jobs = shard_file(folder, shard, "jobs");
    task->terms_file = json_read_file(AT_FDCWD, terms_file);
    const json_t *before = json_array_get(json_object_get(task->terms_file, "lines_before"), shard);
    if (!before || !json_field_is(task->terms_file, "schema", ARRAY_SCHEMA))
        return error_set(err,
                         "%s has no shard for this task; " SLURM_TASK_FLAG " is for those "
                         "that --engine slurm of this version starts",
                         folder);
    if (admit_node(&order->job, task, err) < 0 || claim_attempt(folder, shard, task, err) < 0)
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

int slurm_task_run(const struct slurm_task *task, struct batch *batch, struct error *err)
{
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

void slurm_task_free(struct slurm_task *task)
{
    free(task->results_path);
    strings_free(&task->earlier);
    json_decref(task->terms_file);
    json_decref(task->node);
}
