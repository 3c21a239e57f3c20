/* The parts of api/jobs.h that only `ps`, `kill` and `gc` need. */
#include "api/jobs.h"
#include "api/signals.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/process.h"
#include "base/spawn.h"
#include "supervisor/record/lease.h"

#define KILL_WAIT_MS 60000

static void describe(const struct state *state, const char *id, json_t *list)
{
    struct lease lease;
    enum lease_status status = lease_open(state, id, false, &lease);
    json_auto_t *facts = status == LEASE_GONE ? NULL : lease_read(&lease);
    const json_t *record = json_object_get(facts, "record");
    if (record)
        json_array_append_new(
            list, json_pack("{ss ss sO? sO? sO? sO?}", "id", id, "status",
                            status == LEASE_LIVE ? "running" : "orphaned", "pid",
                            json_object_get(json_object_get(facts, "supervisor"), "pid"), "started",
                            json_object_get(record, "started"), "profile",
                            json_object_get(json_object_get(record, "profile"), "name"), "command",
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

int reap_orphans(const struct state *state, json_t *reaped, struct error *err)
{
    AUTO_STRINGS struct strings ids = { 0 };
    reap_prepared(state);
    int result = lease_list(state, &ids, err);
    VECTOR_EACH (id, &ids)
        if (reap_one(state, *id, reaped, err) < 0)
            result = -1;
    return result;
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

void prepared_dismiss_all(const struct state *state)
{
    AUTO_STRINGS struct strings ids = { 0 };
    struct error left_to_its_claim;
    lease_list_in(state, PREPARED_FOLDER, &ids, &left_to_its_claim);
    VECTOR_EACH (id, &ids) {
        struct lease lease;
        if (lease_open_in(state, PREPARED_FOLDER, *id, false, &lease) == LEASE_LIVE)
            signal_supervisor(&lease, &left_to_its_claim);
        lease_close(&lease);
    }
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

static bool has_owner(const json_t *record, const char *owner)
{
    return json_field_is(json_object_get(record, "session"), "owner", owner);
}

static json_t *record_so_far(const struct state *state, const char *id, const char *owner,
                             struct error *err)
{
    struct lease lease;
    json_auto_t *facts =
        lease_open(state, id, false, &lease) == LEASE_GONE ? NULL : lease_read(&lease);
    lease_close(&lease);
    return has_owner(json_object_get(facts, "record"), owner) ? job_attempts(state, id, err) : NULL;
}

json_t *job_record_for(const struct state *state, const char *id, const char *owner, bool may_run,
                       struct error *err)
{
    json_t *record = may_run ? record_so_far(state, id, owner, err) : NULL;
    if (record || has_owner(record = record_read(state, id), owner))
        return record;
    json_decref(record);
    error_set(err, "you have no record of a sandbox %s", id);
    error_write_remedy(err, ERROR_NO_SANDBOX, REMEDY_NONE, NULL);
    return NULL;
}
