/* A job's record, as schemas/record.schema.json describes it, and its result. */
#include <errno.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/reference.h"

static const char *const check_names[CLEANUP_CHECK_COUNT] = {
    [CLEANUP_PROCESSES] = "processes",     [CLEANUP_CGROUPS] = "cgroups",
    [CLEANUP_MOUNTS] = "mounts",           [CLEANUP_NETWORK] = "network",
    [CLEANUP_CREDENTIALS] = "credentials", [CLEANUP_WRITABLE_LAYER] = "writable_layer",
};

static json_t *masked(const char *text)
{
    return secret_mask_json(text && *text ? text : NULL);
}

static json_t *masked_list(const struct strings *texts)
{
    json_t *list = json_array();
    VECTOR_EACH (text, texts)
        json_array_append_new(list, masked(*text));
    return list;
}

json_t *command_json(const struct strings *command)
{
    AUTO_STRINGS struct strings words = { 0 };
    secret_mask_words(command, &words);
    return json_texts(&words);
}

static json_t *digest_json(struct digest digest)
{
    return json_sprintf("sha256:%s", digest_hex(digest).text);
}

/* The user and the capabilities are null until init has confirmed them. */
static json_t *runtime_json(const struct job *job)
{
    static const struct boundary_facts none;
    const struct plan *plan = job->options.plan;
    const struct boundary_facts *facts = job->boundary ? &job->boundary->facts : &none;
    struct utsname system = { 0 };
    uname(&system);
    json_t *mounts = json_array();
    VECTOR_EACH (mount, &facts->mounts)
        if (facts->confined)
            json_array_append_new(mounts, json_pack("{so sb ss}", "path", json_text(mount->path),
                                                    "writable", mount->writable, "served_by",
                                                    mount->served_by));
    AUTO_FREE char *pinned =
        job->image ? reference_format(job->image->name, job->image->digest) : NULL;
    const char *asked = plan ? plan->image : NULL;
    json_t *runtime =
        json_pack("{ss? ss? sb so sn sn so so}", "isolation", plan ? plan->isolation : NULL,
                  "image", pinned ? pinned : asked, "pinned", pinned != NULL, "kernel",
                  json_text(*facts->kernel ? facts->kernel : system.release), "uid", "capabilities",
                  "mounts", mounts, "weaknesses", json_texts(&facts->weaknesses));
    if (facts->engine.description)
        json_object_set_new(
            runtime, "engine",
            json_pack("{so so sI sI}", "description", json_text(facts->engine.description),
                      "host_kernel", json_text(system.release), "memory",
                      (json_int_t)facts->engine.memory, "pids", (json_int_t)facts->engine.pids));
    if (facts->confined)
        json_object_update_new(
            runtime, json_pack("{si s[] sI sb sb si}", "uid", JOB_UID, "capabilities", "host_uid",
                               (json_int_t)facts->host_uid, "no_new_privs", true, "seccomp", true,
                               "landlock", facts->landlock_version));
    return runtime;
}

json_t *job_grants_json(const struct job *job)
{
    const struct plan *plan = job->options.plan;
    json_t *grants = json_array();
    for (size_t i = 0; plan && i < plan->grants.count; i++) {
        const struct grant *grant = &plan->grants.items[i];
        json_array_append_new(grants, json_pack("{ss so so}", "kind", grant->kind, "what",
                                                masked(grant->what), "why", masked(grant->why)));
    }
    json_array_extend(grants, job->late_grants);
    return grants;
}

/* Times are in seconds here, as on the command line. */
static json_t *limit_value(enum limit limit, uint64_t value)
{
    enum unit unit = limit_kinds[limit].unit;
    if (unit != UNIT_MILLISECONDS && unit != UNIT_MILLICPUS)
        return json_integer((json_int_t)value);
    return value % 1000 ? json_real((double)value / 1000) : json_integer((json_int_t)value / 1000);
}

static const char *enforcer(const struct job *job, enum limit limit)
{
    if (!job->boundary)
        return NULL;
    const char *name = job->boundary->facts.enforced_by[limit];
    return name ? name : "supervisor";
}

static json_t *limits_json(const struct job *job)
{
    json_t *limits = json_object();
    for (int limit = 0; job->options.plan && limit < LIMIT_COUNT; limit++)
        json_object_set_new(limits, limit_kinds[limit].key,
                            json_pack("{so ss? sb}", "value",
                                      limit_value(limit, job->options.plan->limits.of[limit]),
                                      "enforced_by", enforcer(job, limit), "hit", job->hit[limit]));
    return limits;
}

static json_t *usage_json(const struct job *job)
{
    struct boundary_usage usage =
        job->boundary ? job->boundary->usage : (struct boundary_usage){ 0 };
    return json_pack("{sI sI sI}", "wall_ms", (json_int_t)job->wall_ms, "cpu_ms",
                     (json_int_t)usage.cpu_ms, "peak_memory", (json_int_t)usage.peak_memory);
}

static json_t *stream_json(const struct transcript *transcript)
{
    AUTO_FREE char *tail = transcript_tail(transcript);
    return json_pack("{sI ss so}", "bytes", (json_int_t)transcript->bytes, "sha256",
                     digest_hex(hasher_digest(&transcript->hasher)).text, "tail", json_text(tail));
}

bool cleanup_needs_retry(const struct cleanup *cleanup)
{
    return cleanup->checks[CLEANUP_PROCESSES].verdict == VERDICT_FAIL ||
           cleanup->checks[CLEANUP_CGROUPS].verdict == VERDICT_FAIL ||
           cleanup->checks[CLEANUP_WRITABLE_LAYER].verdict == VERDICT_FAIL ||
           cleanup->checks[CLEANUP_CREDENTIALS].verdict == VERDICT_FAIL;
}

enum verdict cleanup_verdict(const struct cleanup *cleanup)
{
    enum verdict verdict = VERDICT_PASS;
    for (int i = 0; i < CLEANUP_CHECK_COUNT; i++)
        verdict = verdict_worst(verdict, cleanup->checks[i].verdict);
    return verdict;
}

json_t *cleanup_json(const struct cleanup *cleanup)
{
    json_t *checks = json_array();
    for (int i = 0; i < CLEANUP_CHECK_COUNT; i++)
        json_array_append_new(checks, json_pack("{ss ss so}", "name", check_names[i], "verdict",
                                                verdict_name(cleanup->checks[i].verdict),
                                                "observed", json_text(cleanup->checks[i].seen)));
    return json_pack("{ss so}", "verdict", verdict_name(cleanup_verdict(cleanup)), "checks",
                     checks);
}

json_t *job_record(const struct job *job)
{
    const struct plan *plan = job->options.plan;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        { "schema", json_string(RECORD_SCHEMA) },
        { "id", json_string(job->id.text) },
        { "started", json_string(clock_timestamp(job->started_ms).text) },
        { "command", command_json(job->shown_command.count ? &job->shown_command
                                                           : job->options.only_command->words) },
        { "profile", json_pack("{so so}", "name", json_text(plan ? plan->profile_name : NULL),
                               "digest", plan ? digest_json(plan->profile_digest) : json_null()) },
        { "plan_digest", plan ? digest_json(plan->digest) : json_null() },
        { "runtime", runtime_json(job) },
        { "grants", job_grants_json(job) },
        { "left_out", masked_list(&job->inputs.left_out) },
        { "limits", limits_json(job) },
        { "outcome", outcome_json(&job->outcome) },
        { "usage", usage_json(job) },
        { "stdout", stream_json(&job->console.streams[0].transcript) },
        { "stderr", stream_json(&job->console.streams[1].transcript) },
        { "connections", journal_json(&job->egress.journal) },
        { "connections_omitted", json_integer((json_int_t)job->egress.journal.omitted) },
        { "cut_at", json_text(job->cut_ms ? clock_timestamp(job->cut_ms).text : NULL) },
        { "secrets", credentials_json(job->credentials) },
        { "outputs", outputs_json(&job->gate.outputs) },
        { "deleted", masked_list(&job->gate.deleted) },
        { "changes", gate_changes_json(&job->gate) },
        { "missing", masked_list(&job->gate.missing) },
        { "cleanup", cleanup_json(&job->cleanup) },
    };
    json_t *record = json_object();
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        json_object_set_new_nocheck(record, fields[i].key, fields[i].value);
    if (job->prepared_ms)
        json_object_set_new(record, "prepared",
                            json_string(clock_timestamp(job->prepared_ms).text));
    if (job->caches.count)
        json_object_set_new(record, "caches", job_caches_json(job));
    if (job->publisher.listeners.count)
        json_object_set_new(record, "published", publish_json(&job->publisher));
    if (job->session)
        session_add_to_record(job->session, record);
    return record;
}

static bool is_disks_fault(int cause)
{
    return cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EROFS;
}

/* A failure that the job can cause by itself, as with a name that is too long, is not the disk's.
 */
static int disk_failure(const struct job *job)
{
    struct statvfs room;
    VECTOR_EACH (output, &job->gate.outputs)
        if (is_disks_fault(output->failure))
            return output->failure;
    if (!job->ran && is_disks_fault(job->outcome.reason.number))
        return job->outcome.reason.number;
    bool state_is_full = job->incomplete && job->options.state &&
                         fstatvfs(job->options.state->fd, &room) == 0 &&
                         (room.f_bavail * room.f_frsize < MIB || (room.f_files && !room.f_favail));
    return state_is_full ? ENOSPC : 0;
}

static void find_own_error(const struct job *job, struct error *err)
{
    const struct outcome *outcome = &job->outcome;
    *err = (struct error){ 0 };
    if (job->is_repeat || job->stage == JOB_READY)
        return;
    if (job->stage == JOB_DESTROYED && cleanup_verdict(&job->cleanup) != VERDICT_PASS)
        error_set(err, "cannot prove that the job is gone; see the record's cleanup");
    else if (job->incomplete)
        error_set(err, "something of the job's could not be kept; see the notices");
    else if (outcome->status == OUTCOME_REFUSED ||
             (outcome->status == OUTCOME_ERROR && outcome->exit_code < 0))
        *err = outcome->reason;
}

void job_fill_result(struct job *job, struct sandbox_result *result)
{
    for (int part = 0; part < RESULT_PART_COUNT; part++)
        json_decref(result->parts[part]);
    *result = (struct sandbox_result){
        .id = job->id,
        .status = job_exit_status(job),
        .has_outcome = job->stage != JOB_READY && !job->is_repeat,
        .outcome = job->outcome,
        .wall_ms = job->wall_ms,
        .cleanup = cleanup_verdict(&job->cleanup),
        .incomplete = job->incomplete,
        .cut_by_pause = job->cut_ms != 0,
        .disk_failure = disk_failure(job),
        .interrupted_by = job->interrupted_by,
        .output = { result->output[0], result->output[1] },
        .parts = { [RESULT_RECORD] = json_incref(job->record),
                   [RESULT_IDEMPOTENCY] = once_json(job) },
    };
    find_own_error(job, &result->error);
    if (job->console.streams[0].captured.size || job->console.streams[1].captured.size)
        console_take_output(&job->console, result->output);
    for (int part = RESULT_CONNECTIONS; part <= RESULT_OUTPUTS; part++)
        result->parts[part] = json_incref(json_object_get(job->record, result_part_names[part]));
}
