/* Granting a host to a job that runs: the owner's request, the supervisor's answer, and the notice
 * that offers it. */
#include <string.h>

#include "api/jobs.h"
#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "supervisor/job/ask.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/late_grant.h"
#include "supervisor/record/log.h"

/* Fewer than the dialer's socket holds unread. */
#define MOST_LATE_GRANTS 100
/* Most jobs end on being blocked, and are then told of the flag. */
#define OFFER_AFTER_MS 1000
#define MOST_OFFERS 8
#define MOST_SESSION_OFFERS 100

json_t *job_allow(const struct state *state, const char *id, const char *host, const char *by,
                  const char *why, struct error *err)
{
    return ask_supervisor(state, id,
                          json_pack("{so so so}", "allow", json_text(host), "by", json_text(by),
                                    "why", json_text(why)),
                          err);
}

json_t *job_attempts(const struct state *state, const char *id, struct error *err)
{
    json_t *record = job_id_valid(id) ? record_read(state, id) : NULL;
    if (record || (record = ask_supervisor(state, id, json_object(), err)) ||
        err->code != ERROR_NO_SANDBOX)
        return record;
    /* It may have ended meanwhile. */
    if (!job_id_valid(id) || !(record = record_read(state, id)))
        error_set(err, "job %s neither runs nor has a record; see cordon ps, or cordon log", id);
    return record;
}

/* 1 if it would open nothing new. */
static int compare_with_rules(const struct rules *rules, const struct network_grant *grant,
                              struct error *err)
{
    bool is_covered = true;
    for (int second = 0; second < 2; second++) {
        uint16_t port = grant->port ? grant->port : second ? 443 : 80;
        struct treatment treatment = rules_treatment(rules, grant->host, port);
        if (treatment.granted && treatment.narrowed) {
            error_set(err,
                      "the job has a narrower grant of %s, which cannot be widened while it runs",
                      endpoint_format(grant->host, port).text);
            return error_classify(err, ERROR_REFUSED, REMEDY_NONE, NULL);
        }
        is_covered &= treatment.granted;
    }
    return is_covered;
}

static int refuse_if_cut(const struct job *job, struct error *err)
{
    if (pause_refuse(job->options.state, "the grant", err) < 0)
        return -1;
    if (job->cut_ms)
        error_set(err, "a pause has cut the job's network for good");
    else if (json_array_size(job->late_grants) >= MOST_LATE_GRANTS)
        error_set(err, "a job takes at most %d grants while it runs", MOST_LATE_GRANTS);
    else
        return 0;
    return error_classify(err, ERROR_REFUSED, REMEDY_START_ANOTHER, NULL);
}

static int note_grants(struct job *job, struct error *err)
{
    json_t *facts = json_pack("{s{so}}", "record", "grants", job_grants_json(job));
    return lease_add(job->options.state, &job->lease, facts, err);
}

/* The lease has it too, so that it is in the record of a job whose supervisor dies. The log comes
 * last, because only the lease can take an entry back. */
static int write_down(struct job *job, const char *host, const json_t *request, struct error *err)
{
    json_auto_t *by = secret_mask_json(json_field_or(request, "by", "unknown"));
    json_auto_t *why = secret_mask_json(json_field_or(request, "why", "cordon allow"));
    struct error unnoted;
    if (!job->late_grants)
        job->late_grants = json_array();
    json_array_append_new(job->late_grants, json_pack("{ss ss sO sO ss}", "kind", "network", "what",
                                                      host, "why", why, "added_by", by, "added_at",
                                                      clock_timestamp(clock_wall_ms()).text));
    if (note_grants(job, err) == 0 &&
        log_add(job->options.state, "allow",
                json_pack("{ss ss sO sO}", "job", job->id.text, "host", host, "by", by, "why", why),
                err) == 0)
        return 0;
    json_array_remove(job->late_grants, json_array_size(job->late_grants) - 1);
    note_grants(job, &unnoted);
    return error_context(err, "granted nothing, as it could not be recorded");
}

/* The supervisor judges the request itself, by the policy of the environment that started the job.
 * The grant is written down before it takes effect. */
static json_t *allow(struct job *job, const json_t *request, struct error *err)
{
    AUTO_PLAN struct plan plan = { 0 };
    if (refuse_if_cut(job, err) < 0 ||
        late_grant_plan(json_field(request, "allow"), &plan, err) < 0)
        return NULL;
    const struct network_grant *grant = plan.network.grants.items;
    const char *shown = plan.grants.items[0].what;
    int had = compare_with_rules(&job->egress.rules, grant, err);
    if (had < 0 ||
        (!had && (job_open_doors(job, grant, err) < 0 || write_down(job, shown, request, err) < 0 ||
                  egress_grant(&job->egress, grant->host, grant->port, err) < 0)))
        return NULL;
    return json_pack("{ss sb}", "host", shown, "already_granted", had);
}

static json_t *attempts(struct job *job)
{
    if (is_readable(job->egress.watch_fd))
        egress_attend(&job->egress);
    return json_pack("{ss so so sI}", "id", job->id.text, "grants", job_grants_json(job),
                     "connections", journal_json(&job->egress.journal), "connections_omitted",
                     (json_int_t)job->egress.journal.omitted);
}

void job_heed_owner(struct job *job)
{
    AUTO_CLOSE int asker = -1;
    struct error err = { 0 };
    json_auto_t *request = ask_receive(&job->lease, &asker);
    if (request)
        ask_answer(asker, json_field(request, "allow") ? allow(job, request, &err) : attempts(job),
                   &err);
}

/* A session tells those who are at a terminal now, and the others with each command's result. */
void job_offer_grants(struct job *job)
{
    const struct journal *journal = &job->egress.journal;
    const struct console_stream *stream = &job->console.streams[!job->console.merged];
    struct notifier to_terminals = { callers_tell_terminals, job->session };
    if (!journal->running_id)
        return;
    for (; job->offers_looked_at < journal->entries.count &&
           job->offers_made < (job->session ? MOST_SESSION_OFFERS : MOST_OFFERS);
         job->offers_looked_at++) {
        const struct egress_event *event = &journal->entries.items[job->offers_looked_at].event;
        if (event->objection.refusal != REFUSAL_NOT_GRANTED ||
            rules_treatment(&job->egress.rules, event->host,
                            event->port ? (uint16_t)event->port : 443)
                .granted)
            continue;
        if (clock_wall_ms() < event->time_ms + OFFER_AFTER_MS ||
            (!job->session && !console_can_take_notice(&job->console)))
            return;
        job->offers_made += journal_offer(journal, job->offers_looked_at, stream->mid_line,
                                          job->session ? &to_terminals : job->options.notifier);
    }
}
