#include "api/jobs.h"

#include <string.h>

#include "api/wire.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/process.h"
#include "base/path.h"
#include "base/spawn.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/job/orphan_outputs.h"
#include "supervisor/job/steps.h"
#include "supervisor/record/log.h"

#define KILL_WAIT_MS 60000

static json_t *field(const json_t *object, const char *first, const char *second)
{
    return json_object_get(json_object_get(object, first), second);
}

static void describe(const struct state *state, const char *id, json_t *list)
{
    struct lease lease;
    enum lease_status status = lease_open(state, id, false, &lease);
    json_auto_t *facts = status == LEASE_GONE ? NULL : lease_read(&lease);
    const json_t *record = json_object_get(facts, "record");
    if (record)
        json_array_append_new(list, json_pack("{ss ss sO? sO? sO? sO?}", "id", id, "status",
                                              status == LEASE_LIVE ? "running" : "orphaned", "pid",
                                              field(facts, "supervisor", "pid"), "started",
                                              json_object_get(record, "started"), "profile",
                                              field(record, "profile", "name"), "command",
                                              json_object_get(record, "command")));
    lease_close(&lease);
}

json_t *jobs_list(const struct state *state, struct error *err)
{
    AUTO_STRINGS struct strings ids = { 0 };
    if (lease_list(state, &ids, err) < 0)
        return NULL;
    json_t *list = json_array();
    VECTOR_EACH (id, &ids)
        describe(state, *id, list);
    return list;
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
static bool is_release_settled(const struct state *state, const char *id)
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
    struct cleanup cleanup = { 0 };
    kind->reap(id, json_object_get(facts, "traces"), &cleanup);
    cleanup.checks[CLEANUP_CREDENTIALS] =
        credentials_reap(state, id, json_object_get(record, "secrets"));
    if (!is_release_settled(state, id))
        return 1;
    const json_t *end = json_object_get(facts, "end");
    forget_unobserved(record, json_object_get(end, "outcome"));
    orphan_add_outputs(state, id, end, record);
    json_object_set_new(record, "cleanup", cleanup_json(&cleanup));
    json_array_append_new(reaped,
                          json_pack("{ss so}", "id", id, "cleanup", cleanup_json(&cleanup)));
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

int reap_orphans(const struct state *state, json_t *reaped, struct error *err)
{
    AUTO_STRINGS struct strings ids = { 0 };
    int result = lease_list(state, &ids, err);
    VECTOR_EACH (id, &ids)
        if (reap_one(state, *id, reaped, err) < 0)
            result = -1;
    return result;
}

void reap_in_passing(const struct state *state, const struct notifier *notifier)
{
    json_auto_t *reaped = json_array();
    AUTO_STRINGS struct strings ids = { 0 };
    struct error left_for_gc;
    size_t index;
    const json_t *job;
    /* A job that has a record already failed to be cleaned up once. Retrying is slow, so gc does
     * it. */
    lease_list(state, &ids, &left_for_gc);
    VECTOR_EACH (id, &ids)
        if (!record_exists(state, *id))
            reap_one(state, *id, reaped, &left_for_gc);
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

static int signal_supervisor(const struct lease *lease, struct error *err)
{
    json_auto_t *facts = lease_read(lease);
    AUTO_CLOSE int pidfd = -1;
    enum process_state found = process_find(json_object_get(facts, "supervisor"), &pidfd);
    if (found == PROCESS_OUT_OF_SIGHT)
        return error_set(err,
                         "job %s runs in another container or on another machine; kill it there",
                         lease->id.text);
    if (found == PROCESS_ALIVE && process_signal(pidfd, SIGNAL_KILL_JOB) == 0)
        process_signal(pidfd, SIGCONT);
    return 0;
}

int job_kill(const struct state *state, const char *id, struct error *err)
{
    uint64_t give_up = clock_steady_ms() + KILL_WAIT_MS;
    for (bool signalled = false;; signalled = true) {
        struct lease lease;
        enum lease_status status = lease_open(state, id, false, &lease);
        int result = status == LEASE_LIVE && !signalled ? signal_supervisor(&lease, err) : 0;
        lease_close(&lease);
        json_auto_t *reaped = json_array();
        if (result < 0 || status != LEASE_LIVE)
            return result < 0 ? -1 : reap_one(state, id, reaped, err);
        if (clock_steady_ms() > give_up)
            return error_set(err,
                             "job %s was told to end and has not closed its record; see "
                             "whether anything reads its output",
                             id);
        sleep_ms(5);
    }
}
