#include "api/jobs.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "api/wire.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/state.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/tree.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/gate/gate.h"
#include "supervisor/job/steps.h"
#include "supervisor/network/mint/note.h"
#include "supervisor/record/log.h"

static json_t *field(const json_t *object, const char *first, const char *second)
{
    return json_object_get(json_object_get(object, first), second);
}

static json_int_t add_set(const struct state *state, enum change_store store, const char *id,
                          struct gate_result *result)
{
    AUTO_CHANGE_SET struct change_set set;
    struct error none;
    json_int_t files = 0;
    change_set_discard_draft(state, store, id);
    if (change_set_open(state, store, id, false, &set, &none) < 0)
        return 0;
    *(store == STORE_UNDO ? &result->undo : &result->waiting) = change_set_kept(&set);
    result->in_place |= set.in_place;
    VECTOR_EACH (change, &set.changes) {
        const struct file_state *after = &change->side[SIDE_AFTER];
        *VECTOR_ADD(after->mode ? &result->outputs : &result->removals) = (struct output){
            .path = xstrdup(change->path),
            .mode = after->mode,
            .size = after->size,
            .hashed = after->hashed,
            .digest = after->digest,
            .verdict = store == STORE_UNDO ? OUTPUT_RELEASED : OUTPUT_HELD,
            .quarantined = !change->refused,
            .findings = findings_copy(&change->findings),
        };
        files += after->mode && !S_ISDIR(after->mode);
    }
    return files;
}

/* Fills in what the job is known to have released and kept: from its change sets, and from `end`,
 * its lease's note, if not NULL. */
static void orphan_add_outputs(const struct state *state, const char *id, const char *waiting_id,
                               const json_t *end, json_t *record)
{
    struct gate_result result = { .stopped = xstrdup("its supervisor ended") };
    json_int_t released = add_set(state, STORE_UNDO, id, &result);
    json_int_t held = add_set(state, STORE_WAITING, waiting_id, &result);
    json_t *omitted = json_null();
    if (json_object_get(end, "released"))
        omitted = json_pack("{sI sI}", "released", MAX(0, json_count(end, "released") - released),
                            "held", MAX(0, json_count(end, "held") - held));
    json_t *changes = gate_changes_json(&result);
    if (!*result.undo.id.text && !*result.waiting.id.text) {
        json_decref(changes);
        changes = json_null();
    }
    json_object_update_new(record, json_pack("{so so so}", "outputs", outputs_json(&result.outputs),
                                             "outputs_omitted", omitted, "changes", changes));
    gate_result_free(&result);
}

/* What the job used and wrote went with its supervisor, so the record says unknown, not zero. */
static void forget_unobserved(json_t *record, json_t *known_outcome)
{
    static const char *const measured[] = { "usage", "stdout", "stderr" };
    const char *key;
    json_t *value;
    for (size_t i = 0; i < ARRAY_LEN(measured); i++) {
        json_t *group = json_object_get(record, measured[i]);
        json_object_foreach (group, key, value)
            json_object_set_new(group, key, json_null());
    }
    json_object_foreach (json_object_get(record, "limits"), key, value)
        json_object_set_new(value, "hit", json_null());
    for (size_t i = 0; (value = json_array_get(json_object_get(record, "published"), i)); i++)
        json_object_set_new(value, "connections", json_null());
    json_object_set_new(record, "connections_omitted", json_null());
    json_object_set_new(record, "outcome",
                        json_pack("{ss sn sn sn ss}", "status", "killed", "exit_code", "signal",
                                  "limit", "reason",
                                  "its supervisor ended without closing the record"));
    if (known_outcome)
        json_object_update(json_object_get(record, "outcome"), known_outcome);
}

static int store_and_log(const struct state *state, const char *id, const json_t *record,
                         struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(record, &text);
    if (record_store(state, id, text.data, text.size, err) < 0)
        return -1;
    return log_add_job(state, record, text.data, text.size, err);
}

/* Until a release is mended, its change set may name a file that never arrived. */
bool mend_release(const struct state *state, const char *id)
{
    if (turn_is_unfinished(state, id, WORK_RELEASE) || turn_is_unfinished(state, id, WORK_APPLY))
        turns_mend(state, &silent_notifier);
    return !turn_is_unfinished(state, id, WORK_RELEASE) &&
           !turn_is_unfinished(state, id, WORK_APPLY);
}

/* Returns 1 if something is left for a later gc. */
static int close_orphan(const struct state *state, const char *id, json_t *facts, json_t *reaped,
                        struct error *err)
{
    if (json_object_get(facts, "cleanup"))
        return store_and_log(state, id, facts, err);
    json_t *record = json_object_get(facts, "record");
    const char *isolation = json_string_value(field(record, "runtime", "isolation"));
    const struct boundary_kind *kind = boundary_kind_named(isolation);
    if (!kind)
        return error_set(err, "job %s was started by another version of cordon; run its gc", id);
    struct held_work held = { 0 };
    if (!work_holder_await(state, id, &held)) {
        error_set(err,
                  "the work of job %s, whose supervisor died, is still being kept; run cordon gc "
                  "in a while",
                  id);
        err->number = EINPROGRESS;
        return -1;
    }
    struct cleanup cleanup = { 0 };
    kind->reap(id, json_object_get(facts, "traces"), &cleanup);
    cleanup.checks[CLEANUP_CREDENTIALS] =
        credentials_reap(state, id, json_object_get(record, "secrets"));
    if (!mend_release(state, id))
        return 1;
    const json_t *end = json_object_get(facts, "end");
    if (json_object_get(end, "released"))
        rescue_forget(state, id);
    if (rescue_work(state, id, -1, &held.kept, err) < 0)
        return -1;
    boundary_remove_disk(state, id, &cleanup);
    forget_unobserved(record, json_object_get(end, "outcome"));
    orphan_add_outputs(state, id, *held.kept.text ? held.kept.text : id, end, record);
    json_object_set_new(record, "cleanup", cleanup_json(&cleanup));
    const char *waiting = json_field(field(record, "changes", "waiting"), "id");
    json_t *job =
        json_pack("{ss so ss*}", "id", id, "cleanup", cleanup_json(&cleanup), "waiting", waiting);
    if (*held.trouble) {
        json_object_set_new(job, "trouble", secret_mask_json(held.trouble));
        json_object_set(json_object_get(record, "outcome"), "reason",
                        json_object_get(job, "trouble"));
    }
    json_array_append_new(reaped, job);
    if (!record_exists(state, id) && store_and_log(state, id, record, err) < 0)
        return -1;
    return cleanup_needs_retry(&cleanup);
}

/* If the lease has no complete line, its job had not made anything yet. */
int reap_one(const struct state *state, const char *id, json_t *reaped, struct error *err)
{
    struct lease lease;
    int result = 0;
    if (lease_open(state, id, true, &lease) == LEASE_ORPHANED) {
        json_auto_t *facts = lease_read(&lease);
        AUTO_FREE char *socket = path_join(SESSIONS_FOLDER, id);
        unlinkat(state->fd, socket, 0);
        record_discard_draft(state, id);
        if (json_object_size(facts))
            result = close_orphan(state, id, facts, reaped, err);
        if (result == 0)
            lease_end(&lease);
    }
    lease_close(&lease);
    return result;
}

static bool remove_unused(const struct state *state, const char *id, const json_t *facts)
{
    const struct boundary_kind *kind = boundary_kind_named(
        json_string_value(field(json_object_get(facts, "record"), "runtime", "isolation")));
    if (!kind)
        return !json_object_size(facts);
    struct cleanup cleanup = { 0 };
    AUTO_FREE char *socket = path_join(SESSIONS_FOLDER, id);
    unlinkat(state->fd, socket, 0);
    kind->reap(id, json_object_get(facts, "traces"), &cleanup);
    cleanup.checks[CLEANUP_CREDENTIALS] = credentials_reap(state, id, NULL);
    return cleanup_verdict(&cleanup) == VERDICT_PASS;
}

void reap_prepared(const struct state *state)
{
    AUTO_STRINGS struct strings ids = { 0 };
    struct error left_for_later;
    lease_list_in(state, PREPARED_FOLDER, &ids, &left_for_later);
    VECTOR_EACH (id, &ids) {
        struct lease lease;
        bool is_orphan = lease_open_in(state, PREPARED_FOLDER, *id, true, &lease) == LEASE_ORPHANED;
        json_auto_t *facts = is_orphan ? lease_read(&lease) : NULL;
        if (is_orphan && remove_unused(state, *id, facts))
            lease_end(&lease);
        else if (is_orphan)
            lease_promote(state, &lease, &left_for_later);
        lease_close(&lease);
    }
}

static bool is_missing(const struct state *state, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return faccessat(state->fd, path, F_OK, 0) < 0 && errno == ENOENT;
}

/* A lease is made before a job's other files, and moves only from the first folder to the second.
 * Work that has its note is never removed here. */
static bool is_closed(const struct state *state, const char *id)
{
    AUTO_FREE char *note = xformat(RESCUE_NOTE, id);
    return job_id_valid(id) && is_missing(state, PREPARED_FOLDER, id) &&
           is_missing(state, RUNNING_FOLDER, id) &&
           (is_missing(state, "", note) || is_missing(state, SCRATCH_FOLDER, id));
}

/* Each file's name starts with its job's id. A secret's note goes only once it is revoked. */
void reap_strays(const struct state *state)
{
    static const char *const folders[] = { SCRATCH_FOLDER, SESSIONS_FOLDER, MINTED_FOLDER };
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, folders[i]);
        for (struct dirent *entry; folder && (entry = folder_next(folder));) {
            AUTO_FREE char *id = xstrndup(entry->d_name, strcspn(entry->d_name, "."));
            if (!is_closed(state, id))
                continue;
            if (strcmp(folders[i], MINTED_FOLDER) == 0)
                credentials_reap(state, id, NULL);
            else
                tree_remove(dirfd(folder), entry->d_name);
        }
    }
}

void reap_in_passing(const struct state *state, const struct notifier *notifier)
{
    json_auto_t *reaped = json_array();
    AUTO_STRINGS struct strings ids = { 0 };
    struct error left_for_gc;
    size_t index;
    const json_t *job;
    reap_prepared(state);
    /* A job that has a record already failed to be cleaned up once. Retrying is slow, so gc does
     * it. */
    lease_list(state, &ids, &left_for_gc);
    VECTOR_EACH (id, &ids)
        if (!record_exists(state, *id) && reap_one(state, *id, reaped, &left_for_gc) < 0 &&
            left_for_gc.number == EINPROGRESS)
            notify(notifier, "%s", left_for_gc.text);
    json_array_foreach (reaped, index, job)
        if (json_field(job, "waiting"))
            notify(notifier, "kept the work of job %s, whose supervisor died; see cordon diff %s",
                   json_field(job, "id"), json_field(job, "waiting"));
    json_array_foreach (reaped, index, job)
        if (json_field(job, "trouble"))
            notify(notifier, "job %s, whose supervisor died: %s", json_field(job, "id"),
                   json_field(job, "trouble"));
    json_array_foreach (reaped, index, job)
        if (strcmp(json_string_value(field(job, "cleanup", "verdict")), "pass") != 0)
            notify(notifier, "cannot prove that the earlier job %s is gone; see its record in %s",
                   json_field(job, "id"), state->path);
}

int job_prove_gone(const struct state *state, const char *id, struct error *err)
{
    json_auto_t *reaped = json_array();
    if (reap_one(state, id, reaped, err) < 0)
        return -1;
    json_auto_t *record = record_read(state, id);
    if (!record) {
        error_set(err, "session %s has no record, so whether it is gone is unknown", id);
        return error_classify(err, ERROR_FAILED, REMEDY_LIST_JOBS, NULL);
    }
    if (!json_field_is(json_object_get(record, "cleanup"), "verdict", "pass"))
        return error_set(err, "cannot prove that session %s is gone; see its record", id);
    return 0;
}
