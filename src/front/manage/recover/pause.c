#include "api/pause.h"

#include <errno.h>
#include <sys/file.h>

#include "api/jobs.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/manage/recover/recover.h"
#include "supervisor/record/lease.h"
#include "supervisor/record/log.h"

/* A revoke command may be slow. */
#define CUT_PATIENCE_MS 15000

/* A supervisor notes in its lease what it has cut. A dead one's job is reaped. */
static json_t *await_cut(const struct state *state, const char *id, uint64_t give_up)
{
    for (;; sleep_ms(10)) {
        struct lease lease;
        enum lease_status status = lease_open(state, id, false, &lease);
        json_auto_t *facts = status == LEASE_LIVE ? lease_read(&lease) : NULL;
        lease_close(&lease);
        json_t *cut = json_object_get(facts, "cut");
        if (status == LEASE_GONE)
            return json_pack("{ss ss}", "verdict", "pass", "observed", "it has ended");
        if (cut)
            return json_incref(cut);
        if (status == LEASE_ORPHANED || clock_steady_ms() > give_up)
            return json_pack("{ss ss}", "verdict", "unknown", "observed",
                             status == LEASE_ORPHANED
                                 ? "its supervisor died, and something is left; see cordon gc"
                                 : "its supervisor does not answer; end it with cordon kill");
    }
}

static enum verdict cut_jobs(const struct state *state, json_t *jobs)
{
    AUTO_STRINGS struct strings ids = { 0 };
    json_auto_t *reaped = json_array();
    struct error err;
    reap_orphans(state, reaped, &err);
    enum verdict verdict = lease_list(state, &ids, &err) < 0 ? VERDICT_UNKNOWN : VERDICT_PASS;
    uint64_t give_up = clock_steady_ms() + CUT_PATIENCE_MS;
    VECTOR_EACH (id, &ids) {
        json_t *cut = await_cut(state, *id, give_up);
        verdict = verdict_worst(verdict, verdict_named(json_field(cut, "verdict")));
        json_object_set_new(cut, "id", json_string(*id));
        json_array_append_new(jobs, cut);
    }
    return verdict;
}

/* On a full disk an empty file does as well. */
static int write_pause(const struct state *state, const json_t *facts, struct error *err)
{
    AUTO_CLOSE int lock = openat(state->fd, ".", O_RDONLY | O_CLOEXEC);
    TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
    if (json_write_file(state->fd, PAUSE_FILE, facts) == 0)
        return 0;
    AUTO_CLOSE int fd = openat(state->fd, PAUSE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "note the pause in %s", state->path) : 0;
}

/* Once the file is there the pause holds, so nothing that fails later undoes it. */
json_t *recover_pause(const struct operator_act *act, struct error *err)
{
    const struct state *state = act->state;
    json_auto_t *facts =
        json_pack("{ss ss}", "schema", "cordon.pause/1", "id", job_id_new(clock_wall_ms()).text);
    json_object_update_new(facts, act_json(act));
    if (write_pause(state, facts, err) < 0)
        return NULL;
    prepared_dismiss_all(state);
    json_t *incident = incident_record(act, "pause", err), *jobs = json_array();
    if (!incident)
        notify_error(act->notifier, err);
    enum verdict verdict =
        verdict_worst(cut_jobs(state, jobs), incident ? VERDICT_PASS : VERDICT_UNKNOWN);
    json_object_update_new(facts, json_pack("{ss so? so}", "verdict", verdict_name(verdict),
                                            "incident", incident, "jobs", jobs));
    json_t *details = act_json(act);
    json_object_update_new(details, json_pack("{ss sO? sI}", "verdict", verdict_name(verdict),
                                              "incident", json_object_get(incident, "id"), "jobs",
                                              (json_int_t)json_array_size(jobs)));
    if (log_add(state, "pause", details, err) < 0)
        notify_error(act->notifier, err);
    return json_incref(facts);
}
