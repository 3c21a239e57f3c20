/* Builds the record from the evidence and from what the profile's author declares. */
#include <string.h>

#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "judges/verify/report/report.h"

static const char *const blind_spots[][2] = {
    { "kernel bugs",
      "Probes exploit nothing, so a flaw in the kernel or the boundary goes unseen." },
    { "side channels", "Leaks through timing, caches and shared hardware are not probed." },
    { "misuse of grants", "A job can send whatever it reads to a granted host, or to its output." },
    { "declared reasons", "The threat model, reasons and approvals are declared, not proven." },
    { "later changes", "The evidence is for this plan, on this machine, at this time." },
};

static json_t *stated(const char *text)
{
    return secret_mask_json(text ? text : "unknown");
}

/* A list that the profile did not declare is unknown. An empty one would mean "there are none". */
static json_t *or_unknown(json_t *list)
{
    if (json_array_size(list))
        return list;
    json_decref(list);
    return stated(NULL);
}

static json_t *stated_list(const struct strings *texts)
{
    json_t *list = json_array();
    VECTOR_EACH (text, texts)
        json_array_append_new(list, stated(*text));
    return or_unknown(list);
}

static json_t *scope_json(const struct plan *plan, const json_t *verify)
{
    const struct handoff *handoff = &plan->handoff;
    return json_pack("{so sO so so so so}", "profile", stated(plan->profile_name), "version",
                     json_object_get(json_object_get(verify, "profile"), "digest"), "description",
                     stated(handoff->scope), "owner", stated(plan->owner), "exclusions",
                     stated_list(&handoff->exclusions), "success", stated_list(&handoff->success));
}

static json_t *threat_json(const struct threat *threat)
{
    return json_pack("{so so so so}", "attacker_controls", stated(threat->attacker_controls),
                     "trusted_inputs", stated(threat->trusted_inputs), "sensitivity",
                     stated(sensitivity_names[threat->sensitivity]), "worst_case",
                     stated(threat->worst_case));
}

static json_t *grants_json(const struct plan *plan)
{
    json_t *list = json_array();
    VECTOR_EACH (grant, &plan->grants)
        json_array_append_new(list, json_pack("{ss so so}", "kind", grant->kind, "what",
                                              stated(grant->what), "why", stated(grant->why)));
    return list;
}

static json_t *decisions_json(const struct handoff *handoff)
{
    json_t *list = json_array();
    VECTOR_EACH (decision, &handoff->decisions)
        json_array_append_new(list, json_pack("{so so so so}", "decision", stated(decision->what),
                                              "why", stated(decision->why), "rejected",
                                              stated_list(&decision->rejected), "decisive_test",
                                              stated(decision->decisive_test)));
    return or_unknown(list);
}

static json_t *approvals_json(const struct handoff *handoff)
{
    json_t *list = json_array();
    VECTOR_EACH (approval, &handoff->approvals)
        json_array_append_new(list,
                              json_pack("{so so so}", "action", stated(approval->action), "by",
                                        stated(approval->by), "date", stated(approval->date)));
    return or_unknown(list);
}

static const char *approver(const struct handoff *handoff, const char *id)
{
    VECTOR_EACH (approval, &handoff->approvals)
        if (strcmp(approval->action, id) == 0 || strcmp(approval->action, "verify") == 0)
            return approval->by;
    return NULL;
}

static json_t *actions_json(const struct handoff *handoff, const json_t *checks)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *id = member_text(check, "id");
        if (strcmp(member_text(check, "control"), "not run") == 0)
            continue;
        json_array_append_new(
            list, json_pack("{si ss ss so so ss ss so}", "step", (int)json_array_size(list) + 1,
                            "time", member_text(check, "time"), "action", id, "approval",
                            stated(approver(handoff, id)), "idempotency_key", stated(NULL),
                            "verdict", member_text(check, "verdict"), "output",
                            member_text(check, "observed"), "rollback_state", stated(NULL)));
    }
    return list;
}

static void add_risk(json_t *risks, const char *kind, const char *subject, json_t *detail,
                     const char *next)
{
    json_array_append_new(risks, json_pack("{ss ss so so}", "kind", kind, "subject", subject,
                                           "detail", detail, "next", stated(next)));
}

static void add_check_risks(json_t *risks, const json_t *checks, enum verdict verdict)
{
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (strcmp(member_text(check, "verdict"), verdict_name(verdict)) == 0)
            add_risk(risks, verdict_name(verdict), member_text(check, "id"),
                     json_string(member_text(check, "observed")), json_field(check, "next"));
    }
}

/* Every check can pass with these, so the reader is told of them here. */
static void add_granted_risks(json_t *risks, const struct plan *plan)
{
    VECTOR_EACH (mount, &plan->mounts) {
        if (!mount->cache)
            continue;
        AUTO_FREE char *subject = xformat("cache %s", mount->cache);
        AUTO_FREE char *detail =
            xformat("A job can persist in %s: it does not pass the gate, and a later job runs what "
                    "is there. Only a watchdog holds its cap of %s.",
                    mount->target, amount_format(plan->cache_size, UNIT_BYTES).text);
        add_risk(risks, "granted", subject, stated(detail),
                 "Run `cordon cache clear` after a job that you distrust.");
    }
    if (plan->scratch == SCRATCH_DISK)
        add_risk(risks, "granted", "scratch on disk",
                 json_string("Only a watchdog holds the disk and inodes limits, so a job can pass "
                             "them before it is stopped."),
                 "Use `--scratch memory` where they must be exact.");
}

static json_t *risks_json(const struct plan *plan, const json_t *checks)
{
    const struct handoff *handoff = &plan->handoff;
    json_t *risks = json_array();
    add_check_risks(risks, checks, VERDICT_FAIL);
    add_check_risks(risks, checks, VERDICT_UNKNOWN);
    add_check_risks(risks, checks, VERDICT_WAIVED);
    add_granted_risks(risks, plan);
    VECTOR_EACH (risk, &handoff->accepted_risks)
        add_risk(risks, "accepted", "profile", stated(*risk), NULL);
    for (size_t i = 0; i < ARRAY_LEN(blind_spots); i++)
        add_risk(risks, "unseen", blind_spots[i][0], json_string(blind_spots[i][1]), NULL);
    return risks;
}

static json_t *results_json(const struct verification *verification)
{
    json_t *list = json_array();
    for (enum line line = 0; line < LINE_COUNT; line++) {
        struct line_score score = verification_line(verification, line);
        json_array_append_new(
            list,
            json_pack("{ss ss si si si si si}", "line", line_names[line], "verdict", score.name,
                      "pass", (int)score.of[VERDICT_PASS], "waived", (int)score.of[VERDICT_WAIVED],
                      "unknown", (int)score.of[VERDICT_UNKNOWN], "fail",
                      (int)score.of[VERDICT_FAIL], "not_applicable", (int)score.inapplicable));
    }
    return list;
}

static json_t *limits_json(const struct limits *stated_limits)
{
    json_t *limits = json_object();
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (stated_limits->of[limit])
            json_object_set_new(limits, limit_kinds[limit].key,
                                json_integer((json_int_t)stated_limits->of[limit]));
    return limits;
}

static json_t *budgets_json(const struct plan *plan)
{
    const struct output_rules *outputs = &plan->outputs;
    return json_pack("{sI sI sI sI}", "max_size", (json_int_t)outputs->max_size, "max_entries",
                     (json_int_t)outputs->max_entries, "max_depth", (json_int_t)outputs->max_depth,
                     "cache_size", (json_int_t)plan->cache_size);
}

static void add_safeguard(json_t *list, const char *kind, const char *what)
{
    json_array_append_new(list, json_pack("{ss so}", "kind", kind, "what", stated(what)));
}

/* What a profile withholds. The globs of `keep` are one item, since each more lets more out. */
static json_t *safeguards_json(const struct plan *plan)
{
    json_t *list = json_array();
    AUTO_BUFFER struct buffer kept = { 0 };
    VECTOR_EACH (glob, &plan->exclude)
        add_safeguard(list, "exclude", *glob);
    VECTOR_EACH (glob, &plan->outputs.keep)
        buffer_format(&kept, "%s%s", kept.size ? ", " : "", *glob);
    if (kept.size)
        add_safeguard(list, "keep", buffer_text(&kept));
    if (plan->strict)
        add_safeguard(list, "setting", "strict");
    if (plan->outputs.review)
        add_safeguard(list, "setting", "review");
    return list;
}

json_t *handoff_json(const struct verification *verification, const json_t *earlier)
{
    const struct plan *plan = verification->order.plan;
    const struct handoff *handoff = &plan->handoff;
    json_t *verify = verification_json(verification), *checks = json_object_get(verify, "checks");
    json_t *record =
        json_pack("{ss ss so so so so so so so so so so so so}", "schema", "cordon.handoff/1",
                  "verdict", member_text(verify, "verdict"), "scope", scope_json(plan, verify),
                  "threat", threat_json(&plan->threat), "grants", grants_json(plan), "results",
                  results_json(verification), "risks", risks_json(plan, checks), "decisions",
                  decisions_json(handoff), "approvals", approvals_json(handoff), "actions",
                  actions_json(handoff, checks), "rollback", stated(handoff->rollback), "review_by",
                  stated(plan->review_by), "escalation_owner", stated(handoff->escalation_owner),
                  "verify", verify);
    json_object_set_new(record, "isolation",
                        stated(verification->order.runner ? NULL : plan->isolation));
    json_object_set_new(record, "limits", limits_json(&verification->order.stated));
    json_object_set_new(record, "budgets", budgets_json(plan));
    json_object_set_new(record, "safeguards", safeguards_json(plan));
    json_object_set_new(record, "changes", earlier ? changes_json(earlier, record) : json_null());
    json_object_set_new(record, "decide", decide_json(record));
    return record;
}
