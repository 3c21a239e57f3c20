/* A pause is lifted by evidence alone: each step must pass, and the first that does not is the
 * last.
 */
#include <errno.h>
#include <string.h>
#include <sys/file.h>

#include "api/jobs.h"
#include "api/pause.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/manage/checkup.h"
#include "front/manage/recover/recover.h"
#include "supervisor/plan/added.h"
#include "supervisor/record/lease.h"
#include "supervisor/record/log.h"

static enum verdict add_step(json_t *steps, const char *id, struct observation seen,
                             json_t *problems)
{
    json_array_append_new(steps,
                          json_pack("{ss ss so so}", "id", id, "verdict",
                                    verdict_name(seen.verdict), "observed", json_text(seen.seen),
                                    "problems", problems ? json_incref(problems) : json_array()));
    return seen.verdict;
}

static enum verdict judge_lease(const struct state *state, const char *id, json_t *problems)
{
    struct lease lease;
    enum lease_status status = lease_open(state, id, false, &lease);
    json_auto_t *facts = status == LEASE_LIVE ? lease_read(&lease) : NULL;
    lease_close(&lease);
    const json_t *cut = json_object_get(facts, "cut");
    enum verdict verdict = status == LEASE_GONE       ? VERDICT_PASS
                           : status == LEASE_ORPHANED ? VERDICT_FAIL
                                                      : verdict_named(json_field(cut, "verdict"));
    if (verdict != VERDICT_PASS)
        json_array_append_new(problems,
                              json_sprintf("job %s: %s", id,
                                           cut     ? json_field(cut, "observed")
                                           : facts ? "it runs, and was not cut; see cordon kill"
                                                   : "something of it resists; see cordon gc"));
    return verdict;
}

static enum verdict reconcile(const struct state *state, json_t *steps)
{
    json_auto_t *reaped = json_array(), *problems = json_array();
    AUTO_STRINGS struct strings ids = { 0 };
    struct error err;
    if (reap_orphans(state, reaped, &err) < 0 || lease_list(state, &ids, &err) < 0)
        return add_step(steps, "reconcile", observe(VERDICT_UNKNOWN, "%s", err.text), NULL);
    enum verdict verdict = VERDICT_PASS;
    size_t index;
    const json_t *job;
    json_array_foreach (reaped, index, job) {
        enum verdict gone = verdict_named(json_field(json_object_get(job, "cleanup"), "verdict"));
        if (gone != VERDICT_PASS)
            json_array_append_new(problems,
                                  json_sprintf("job %s: it cannot be proved gone; see its record",
                                               json_field(job, "id")));
        verdict = verdict_worst(verdict, gone);
    }
    VECTOR_EACH (id, &ids)
        verdict = verdict_worst(verdict, judge_lease(state, *id, problems));
    return add_step(
        steps, "reconcile",
        observe(verdict, "jobs reaped: %zu; still there: %zu", json_array_size(reaped), ids.count),
        problems);
}

/* An added profile's relative paths start from where it was added, if that is still there. */
static enum verdict run_scoreboard(const struct state *state, const char *profile, json_t *steps)
{
    struct error err;
    unsigned version = strchr(profile, '/') ? 0 : added_latest(state->path, profile);
    json_auto_t *approved = version ? added_read(state->path, profile, version, &err) : NULL;
    const char *folder = json_field(approved, "folder");
    json_auto_t *report =
        attest(profile, folder && access(folder, X_OK) == 0 ? folder : NULL, &err);
    json_auto_t *problems = json_array();
    if (!report)
        return add_step(steps, "scoreboard", observe(VERDICT_UNKNOWN, "%s", err.text), NULL);
    enum verdict verdict = attest_verdict(report, problems);
    return add_step(steps, "scoreboard",
                    observe(verdict, "profile %.100s: %s, over %zu checks", profile,
                            json_field(report, "verdict"),
                            json_array_size(json_object_get(report, "checks"))),
                    problems);
}

static enum verdict gather(const struct state *state, const struct strings *given, json_t *steps)
{
    AUTO_STRINGS struct strings added = { 0 };
    added_names(state->path, &added);
    if (!added.count)
        strings_add(&added, "default");
    enum verdict verdict = reconcile(state, steps);
    if (verdict == VERDICT_PASS)
        verdict = add_step(steps, "canary", checkup_canary(state), NULL);
    VECTOR_EACH (profile, given->count ? given : &added)
        if (verdict == VERDICT_PASS)
            verdict = run_scoreboard(state, *profile, steps);
    return verdict;
}

/* A pause that began after the checks did is not lifted by them. */
static struct observation lift(const struct state *state, const json_t *examined)
{
    AUTO_CLOSE int lock = openat(state->fd, ".", O_RDONLY | O_CLOEXEC);
    TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
    json_auto_t *present = pause_read(state);
    if (present && !json_equal(present, examined))
        return observe(VERDICT_FAIL, "cordon was paused again meanwhile");
    store_renew_changes(state);
    if (present && (unlinkat(state->fd, PAUSE_FILE, 0) < 0 || fsync(state->fd) < 0))
        return observe(VERDICT_UNKNOWN, "cannot lift the pause: %s", strerror(errno));
    return observe(VERDICT_PASS, "jobs and releases may go on");
}

json_t *recover_resume(const struct operator_act *act, const struct strings *profiles,
                       struct error *err)
{
    const struct state *state = act->state;
    json_auto_t *pause = pause_read(state);
    json_t *steps = json_array();
    enum verdict verdict = pause ? gather(state, profiles, steps) : VERDICT_PASS;
    if (pause && verdict == VERDICT_PASS)
        verdict = add_step(steps, "lift", lift(state, pause), NULL);
    json_t *details = act_json(act);
    json_object_set_new(details, "verdict", json_string(verdict_name(verdict)));
    if (!pause)
        json_decref(details);
    else if (log_add(state, "resume", details, err) < 0)
        notify_error(act->notifier, err);
    return json_pack("{ss ss sb sb so}", "schema", "cordon.resume/1", "verdict",
                     verdict_name(verdict), "was_paused", pause != NULL, "paused",
                     pause_is_on(state), "steps", steps);
}
