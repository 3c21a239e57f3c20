/* An array as an Indexed Job, through kubectl, which knows the cluster, the namespace and the
 * caller's credentials. The pods are those of a PodTemplate that the cluster holds. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/host_variables.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/text.h"
#include "front/batch/cluster/scheduler.h"
#include "front/batch/cluster/shards.h"
#include "front/common/host_program.h"

#define DEFAULT_TEMPLATE "cordon-batch"
#define LABEL "cordon-batch"
/* Kubernetes's own bound for a Job that counts failures by index. */
#define MOST_TASKS 100000
/* Another node may pass verify where one did not. */
#define RETRIES 2
#define KEEP_ENDED_S 600

static char *find_kubectl(struct error *err)
{
    char *path = host_program("kubectl");
    if (!path)
        error_set(err, "--engine kubernetes needs kubectl, which is not on PATH");
    return path;
}

char *kubernetes_survey(struct error *err)
{
    AUTO_FREE char *path = find_kubectl(err);
    return path ? xformat("%s; its cluster was not asked", path) : NULL;
}

/* `input` and `answer` may be NULL. */
static int kubectl(const char *const *words, const json_t *input, int cancel_fd, json_t **answer,
                   struct error *err)
{
    AUTO_STRINGS struct strings argv = { 0 }, variables = host_variables(NULL, &silent_notifier);
    AUTO_BUFFER struct buffer text = { 0 }, said = { 0 };
    AUTO_FREE char *program = find_kubectl(err);
    if (!program)
        return -1;
    strings_add(&argv, program);
    for (; *words; words++)
        strings_add(&argv, *words);
    if (input)
        json_write_line(input, &text);
    AUTO_CLOSE int input_fd = memory_file("object", text.data, text.size);
    if (input_fd < 0)
        return error_errno(err, "start kubectl");
    if (tool_ask((const char *const *)argv.items, (const char *const *)variables.items, input_fd,
                 cancel_fd, &said, err) < 0)
        return -1;
    if (answer && !(*answer = json_loadb(buffer_text(&said), said.size, 0, NULL)))
        return error_set(err, "kubectl did not answer in JSON");
    return 0;
}

/* The object under `key`, which is made if it is missing. */
static json_t *part(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static json_t *first_container(json_t *pod)
{
    return json_array_get(json_object_get(part(pod, "spec"), "containers"), 0);
}

static bool is_pods_own(json_t *pod, const char *volume_name)
{
    size_t index;
    const json_t *volume;
    json_array_foreach (json_object_get(part(pod, "spec"), "volumes"), index, volume)
        if (json_field_is(volume, "name", volume_name))
            return json_object_get(volume, "emptyDir") || json_object_get(volume, "ephemeral");
    return true;
}

static int vet_mounted(json_t *pod, const char *what, const char *path, struct error *err)
{
    size_t index;
    const json_t *mount;
    json_array_foreach (json_object_get(first_container(pod), "volumeMounts"), index, mount)
        if (json_field(mount, "mountPath") && path_within(path, json_field(mount, "mountPath")) &&
            !is_pods_own(pod, json_field_or(mount, "name", "")))
            return 0;
    return error_set(err,
                     "the pods would not see %s, %s; work in the shared volume, and have the pod "
                     "template mount it where this machine does",
                     what, path);
}

/* The caller owns it. */
static json_t *fetch_pod(const struct cluster_order *order, struct error *err)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *name =
        xformat("podtemplate/%s", order->pod_template ? order->pod_template : DEFAULT_TEMPLATE);
    json_auto_t *found = NULL;
    if (kubectl((const char *[]){ "get", name, "--output=json", NULL }, NULL, -1, &found, err) <
        0) {
        if (strstr(err->text, "NotFound"))
            error_advise(
                err, "install it from cordon's packaging/kubernetes/batch, or name another with "
                     "--pod-template");
        return NULL;
    }
    json_t *pod = json_object_get(found, "template");
    if (vet_mounted(pod, "the shared folder", order->shared, err) < 0 ||
        vet_mounted(pod, "the current folder", folder ? folder : "", err) < 0)
        return NULL;
    json_object_set_new(first_container(pod), "workingDir", json_text(folder));
    return json_incref(pod);
}

static int vet(const struct cluster_order *order, struct error *err)
{
    if (geteuid() == 0)
        return error_set(err,
                         "the pods run as whoever submits the batch, and never as root; submit "
                         "it as an ordinary user");
    json_auto_t *pod = fetch_pod(order, err);
    return pod ? 0 : -1;
}

static uint64_t most_tasks(int cancel_fd)
{
    (void)cancel_fd;
    return MOST_TASKS;
}

/* The kubelet would put a variable's value in the place of $(NAME). */
static json_t *argument(const char *word)
{
    AUTO_BUFFER struct buffer text = { 0 };
    for (; *word; word++)
        buffer_add(&text, *word == '$' ? "$$" : word, *word == '$' ? 2 : 1);
    return json_string(buffer_text(&text));
}

static int fill_pod(json_t *pod, const struct submission *submission, struct error *err)
{
    json_t *container = first_container(pod), *arguments = json_array();
    json_object_set_new(container, "args", arguments);
    VECTOR_EACH (word, submission->words)
        if (json_array_append_new(arguments, argument(*word)) < 0)
            return error_set(err, "Kubernetes takes only UTF-8, and \"%.200s\" is not", *word);
    json_object_set_new(container, "terminationMessagePolicy",
                        json_string("FallbackToLogsOnError"));
    /* The shards are private to the caller. */
    json_object_update_new(part(container, "securityContext"),
                           json_pack("{sI sI}", "runAsUser", (json_int_t)geteuid(), "runAsGroup",
                                     (json_int_t)getegid()));
    for (int is_limit = 0; is_limit < 2; is_limit++)
        json_object_set_new(part(part(container, "resources"), is_limit ? "limits" : "requests"),
                            "cpu", json_sprintf("%" PRIu64, submission->cpus));
    json_object_set_new(part(pod, "spec"), "restartPolicy", json_string("Never"));
    json_object_set_new(part(part(pod, "metadata"), "labels"), LABEL,
                        json_string(path_name(submission->folder)));
    return 0;
}

static char *submit(const struct submission *submission, struct error *err)
{
    const char *name = path_name(submission->folder);
    json_auto_t *pod = fetch_pod(submission->order, err);
    if (!pod || fill_pod(pod, submission, err) < 0)
        return NULL;
    /* A pod that is evicted has not failed, and its replacement goes on where it stopped. */
    json_auto_t *job =
        json_pack("{ss ss s{ss s{ss}} s{ss sI sI si si s{s[{ss s[{ss}]}]} sO}}", "apiVersion",
                  "batch/v1", "kind", "Job", "metadata", "name", name, "labels", LABEL, name,
                  "spec", "completionMode", "Indexed", "completions", (json_int_t)submission->tasks,
                  "parallelism", (json_int_t)submission->tasks, "backoffLimitPerIndex", RETRIES,
                  "ttlSecondsAfterFinished", KEEP_ENDED_S, "podFailurePolicy", "rules", "action",
                  "Ignore", "onPodConditions", "type", "DisruptionTarget", "template", pod);
    /* It is not cut short: the Job might then appear after it was cancelled. */
    return kubectl((const char *[]){ "create", "--filename=-", NULL }, job, -1, NULL, err) < 0
               ? NULL
               : xformat("the Kubernetes Job %s", name);
}

/* The Job and its pods, under "items". */
static int list(const char *name, int cancel_fd, json_t **found, struct error *err)
{
    AUTO_FREE char *selector = xformat("--selector=" LABEL "=%s", name);
    return kubectl((const char *[]){ "get", "jobs,pods", selector, "--output=json", NULL }, NULL,
                   cancel_fd, found, err);
}

static const json_t *condition(const json_t *status, const char *type, const char *truth)
{
    size_t index;
    const json_t *each;
    json_array_foreach (json_object_get(status, "conditions"), index, each)
        if (json_field_is(each, "type", type) && json_field_is(each, "status", truth))
            return each;
    return NULL;
}

static const json_t *container_state(const json_t *status, const char *state)
{
    const json_t *container = json_array_get(json_object_get(status, "containerStatuses"), 0);
    return json_object_get(json_object_get(container, "state"), state);
}

static int look(const char *name, int cancel_fd, struct array_state *state, struct error *err)
{
    json_auto_t *found = NULL;
    if (list(name, cancel_fd, &found, err) < 0)
        return -1;
    const char *why = NULL;
    const json_t *item;
    size_t index, pending = 0, running = 0, open_jobs = 0;
    json_array_foreach (json_object_get(found, "items"), index, item) {
        const json_t *status = json_object_get(item, "status");
        const json_t *unplaced = condition(status, "PodScheduled", "False");
        if (json_field_is(item, "kind", "Job")) {
            open_jobs +=
                !condition(status, "Complete", "True") && !condition(status, "Failed", "True");
            why = condition(status, "Suspended", "True") ? "the Job is suspended" : why;
        }
        running += json_field_is(status, "phase", "Running");
        pending += json_field_is(status, "phase", "Pending");
        why =
            json_field_or(unplaced ? unplaced : container_state(status, "waiting"), "message", why);
    }
    if (!why && open_jobs && json_array_size(json_object_get(found, "items")) == 1)
        why = "the Job has no pod yet; kubectl describe job says why";
    state->has_ended = !open_jobs && !running && !pending;
    snprintf(state->why_waiting, sizeof(state->why_waiting), "%s", why && !running ? why : "");
    return 0;
}

static char *last_words(const json_t *pod, const char *log)
{
    const json_t *notes = json_object_get(json_object_get(pod, "metadata"), "annotations");
    return task_words(json_field_or(notes, "batch.kubernetes.io/job-completion-index", "?"), log);
}

static char *describe_endings(const char *name, struct buffer *text)
{
    json_auto_t *found = NULL;
    struct error unused;
    char *words = NULL;
    const json_t *item;
    size_t index;
    list(name, -1, &found, &unused);
    json_array_foreach (json_object_get(found, "items"), index, item) {
        const json_t *status = json_object_get(item, "status");
        const json_t *end = container_state(status, "terminated");
        if (!json_field_is(status, "phase", "Failed"))
            continue;
        const char *reason =
            json_field_or(status, "reason", json_field_or(end, "reason", "Failed"));
        AUTO_FREE char *sentence = xformat(
            "a task ended as %s%s; ", reason,
            strcmp(reason, "OOMKilled") == 0 ? ", so raise the pod template's memory limit" : "");
        buffer_add_text(text, strstr(buffer_text(text), sentence) ? "" : sentence);
        if (!words && *json_field_or(end, "message", ""))
            words = last_words(item, json_field(end, "message"));
    }
    return words;
}

static int cancel(const char *name, struct error *err)
{
    const char *const words[] = {
        "delete", "job", name, "--ignore-not-found", "--wait=false", NULL
    };
    return kubectl(words, NULL, -1, NULL, err) < 0
               ? error_advise(err, "end its tasks with: kubectl delete job %s", name)
               : 0;
}

const struct scheduler kubernetes_scheduler = {
    "Kubernetes", "JOB_COMPLETION_INDEX", "CORDON_NODE", vet, most_tasks, submit,
    look,         describe_endings,       cancel,
};
