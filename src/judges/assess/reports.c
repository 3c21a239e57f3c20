/* Facts from cordon's own reports. One may be cut or edited, so what it lacks is unknown, and a
 * verdict is never better than the parts beneath it. */
#include <string.h>

#include "base/formats/json_text.h"
#include "base/text.h"
#include "base/word_list.h"
#include "judges/assess/facts.h"
#include "judges/assess/layers.h"

/* Checks of `verify`, taken together. */
struct tally {
    size_t count;
    enum verdict verdict;
    enum level best[VERDICT_PASS + 1];
};

static enum verdict verdict_of(const json_t *object)
{
    return verdict_named(json_field(object, "verdict"));
}

static struct fact *add_fact(struct facts *facts, struct origin origin, const char *subject,
                             enum verdict result, enum role role)
{
    const struct suspect *suspect = suspect_named(subject);
    struct fact *fact = VECTOR_ADD(&facts->all);
    *fact = (struct fact){ .origin = origin,
                           .subject = subject,
                           .layer = suspect ? suspect->layer : NULL,
                           .result = result == VERDICT_WAIVED ? VERDICT_UNKNOWN : result,
                           .grade = LEVEL_MEDIUM,
                           .role = role };
    return fact;
}

static void add_caveat(struct facts *facts, struct origin origin, const char *what,
                       const struct strings *names)
{
    if (!names->count || origin.standing == STANDING_ELSEWHERE)
        return;
    AUTO_FREE char *few = text_few_of(names);
    strings_take(&facts->caveats, xformat("evidence[%zu] %s: %s", origin.index, what, few));
}

static void tally_add(struct tally *tally, const json_t *check)
{
    enum verdict verdict = verdict_of(check);
    enum level level = level_named(json_field(check, "confidence"));
    tally->verdict = tally->count++ ? verdict_worst(tally->verdict, verdict) : verdict;
    if (level > tally->best[verdict])
        tally->best[verdict] = level;
}

/* With a waiver in it, a group passes, but never with high confidence. */
static struct fact *add_group(struct facts *facts, struct origin origin, const char *subject,
                              const struct tally *tally, enum verdict stated)
{
    enum verdict verdict = verdict_worst(tally->verdict, stated);
    enum verdict result = verdict == VERDICT_WAIVED ? VERDICT_PASS : verdict;
    struct fact *fact = add_fact(facts, origin, subject, result, ROLE_PART);
    fact->grade = tally->best[result];
    if (verdict == VERDICT_WAIVED && fact->grade > LEVEL_MEDIUM)
        fact->grade = LEVEL_MEDIUM;
    return fact;
}

/* Of the checks that have this value under this key. Without a key, of all. */
static struct tally tally_of(const json_t *checks, const char *key, const char *value)
{
    struct tally tally = { 0 };
    size_t index;
    const json_t *check;
    json_array_foreach (checks, index, check)
        if (!key || json_field_is(check, key, value))
            tally_add(&tally, check);
    return tally;
}

static void read_layer(const json_t *checks, const struct suspect *suspect, struct origin origin,
                       struct facts *facts)
{
    AUTO_STRINGS struct strings ids = { 0 };
    suspect_checks(suspect, &ids);
    struct tally tally = { 0 };
    VECTOR_EACH (id, &ids) {
        size_t index, before = tally.count;
        const json_t *check;
        json_array_foreach (checks, index, check)
            if (json_field_is(check, "id", *id))
                tally_add(&tally, check);
        if (tally.count == before)
            tally_add(&tally, NULL);
    }
    add_group(facts, origin, suspect->layer, &tally, VERDICT_PASS);
}

static void name_checks(const json_t *checks, enum verdict verdict, struct strings *ids)
{
    size_t index;
    const json_t *check;
    json_array_foreach (checks, index, check)
        if (verdict_of(check) == verdict && json_field(check, "id"))
            strings_add(ids, json_field(check, "id"));
}

static void read_whole_verify(const json_t *report, struct origin origin, struct facts *facts)
{
    const json_t *checks = json_object_get(report, "checks");
    AUTO_STRINGS struct strings failed = { 0 }, waived = { 0 }, unknown = { 0 };
    name_checks(checks, VERDICT_FAIL, &failed);
    name_checks(checks, VERDICT_WAIVED, &waived);
    name_checks(checks, VERDICT_UNKNOWN, &unknown);
    add_caveat(facts, origin, "waives, as a remaining risk", &waived);
    add_caveat(facts, origin, "did not observe", &unknown);
    struct tally tally = tally_of(checks, NULL, NULL);
    struct fact *whole = add_group(facts, origin, "verify", &tally, verdict_of(report));
    whole->role = ROLE_WHOLE;
    whole->note = failed.count ? text_few_of(&failed) : NULL;
}

static void read_verify(const json_t *report, struct origin origin, struct facts *facts)
{
    static const char *const lines[] = { "contract",  "runtime", "reach",
                                         "resources", "outputs", "cleanup" };
    const json_t *checks = json_object_get(report, "checks"), *check;
    size_t index, whole = facts->all.count;
    read_whole_verify(report, origin, facts);
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        struct tally tally = tally_of(checks, "line", lines[i]);
        add_group(facts, origin, lines[i], &tally, VERDICT_PASS);
    }
    for (size_t i = 0; i < SUSPECT_COUNT; i++)
        read_layer(checks, &suspects[i], origin, facts);
    for (size_t i = whole + 1; i < facts->all.count; i++)
        facts->all.items[whole].result =
            verdict_worst(facts->all.items[whole].result, facts->all.items[i].result);
    json_array_foreach (checks, index, check) {
        if (!json_field(check, "id"))
            continue;
        struct fact *fact =
            add_fact(facts, origin, json_field(check, "id"), verdict_of(check), ROLE_PART);
        fact->grade = level_named(json_field(check, "confidence"));
        if (!fact->layer)
            fact->layer = json_field(check, "layer");
    }
}

static enum verdict job_verdict(const json_t *record)
{
    const json_t *outcome = json_object_get(record, "outcome"), *output;
    const json_t *code = json_object_get(outcome, "exit_code");
    size_t index;
    if (!json_field(outcome, "status"))
        return VERDICT_UNKNOWN;
    json_array_foreach (json_object_get(record, "outputs"), index, output)
        if (!json_field_is(output, "verdict", "released"))
            return VERDICT_FAIL;
    bool clean = json_field_is(outcome, "status", "exited") && json_is_number(code) &&
                 json_number_value(code) == 0;
    return clean && !json_array_size(json_object_get(record, "missing")) ? VERDICT_PASS
                                                                         : VERDICT_FAIL;
}

static void read_record(const json_t *record, struct origin origin, struct facts *facts)
{
    const json_t *cleanup = json_object_get(record, "cleanup");
    struct tally tally = tally_of(json_object_get(cleanup, "checks"), NULL, NULL);
    add_fact(facts, origin, "job", job_verdict(record), ROLE_NOT_WALL);
    add_fact(facts, origin, "cleanup", verdict_worst(tally.verdict, verdict_of(cleanup)), ROLE_OWN)
        ->layer = suspect_named("process-survived")->layer;
    AUTO_STRINGS struct strings weak = { 0 };
    json_add_texts(json_object_get(record, "runtime"), "weaknesses", &weak);
    add_caveat(facts, origin, "ran with a weaker control than asked", &weak);
}

/* A low finding does not fail an audit, and an unknown one is what its file could not settle. */
static enum verdict finding_verdict(const json_t *finding)
{
    if (list_has("medium high critical", json_field_or(finding, "severity", "")))
        return VERDICT_FAIL;
    return json_field_is(finding, "severity", "low") ? VERDICT_PASS : VERDICT_UNKNOWN;
}

static void read_audit(const json_t *report, struct origin origin, struct facts *facts)
{
    const json_t *findings = json_object_get(report, "findings"), *finding;
    enum verdict verdict = json_is_array(findings) ? VERDICT_PASS : VERDICT_UNKNOWN;
    AUTO_STRINGS struct strings failed = { 0 }, open = { 0 };
    size_t index, whole = facts->all.count;
    add_fact(facts, origin, "audit", VERDICT_UNKNOWN, ROLE_WHOLE);
    json_array_foreach (findings, index, finding) {
        const char *rule = json_field(finding, "rule");
        enum verdict result = finding_verdict(finding);
        verdict = verdict_worst(verdict, result);
        if (rule && result == VERDICT_FAIL)
            add_fact(facts, origin, rule, result, ROLE_PART);
        if (rule)
            strings_add(result == VERDICT_FAIL ? &failed : &open, rule);
    }
    facts->all.items[whole].result = verdict_worst(verdict, verdict_of(report));
    facts->all.items[whole].note = failed.count ? text_few_of(&failed) : NULL;
    add_caveat(facts, origin, "has low or unsettled findings", &open);
}

static const struct report_reader readers[] = {
    { "cordon.verify/1", SOURCE_VERIFY, read_verify },
    { "cordon.record/1", SOURCE_RECORD, read_record },
    { "cordon.audit/1", SOURCE_AUDIT, read_audit },
};

/* The input's schema admits no other kind of report. */
const struct report_reader *report_reader_of(const json_t *report)
{
    for (size_t i = 0; i < ARRAY_LEN(readers); i++)
        if (json_field_is(report, "schema", readers[i].schema))
            return &readers[i];
    abort();
}
