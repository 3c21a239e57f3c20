/* An action rests on claims: that each check of `success` passes, or that what it repairs fails.
 * Support only ever adds to confidence, so taking some away never raises it. */
#include <string.h>

#include "base/formats/json_text.h"
#include "base/text.h"
#include "judges/assess/ruling.h"

/* So many sources that agree are worth one step more than each. */
#define ENOUGH_SOURCES 3

struct claim {
    const char *subject;
    enum verdict result;
    const char *authority; /* the source that must be among its support, or NULL */
};

struct support {
    enum level best;
    const char *sources[LEVEL_HIGH + 1][ENOUGH_SOURCES]; /* distinct, of at least that grade */
    const struct fact *witness;                          /* current, and of the authority */
    const struct fact *lapsed;                           /* the same, but not current */
    const struct fact *outsider;                         /* current, and of another source */
};

static const char *const standing_texts[] = {
    [STANDING_UNDATED] = "has no time; give it as {report, time, version}",
    [STANDING_UNTIED] = "is not tied to the target by target.plan_digest or {report, version}",
    [STANDING_MISSPELLED] = "does not spell its version as target.version does",
    [STANDING_FUTURE] = "is dated in the future",
    [STANDING_STALE] = "is not within constraints.freshness",
    [STANDING_ELSEWHERE] = "is about another version of the target",
};

static bool is_current(const struct fact *fact)
{
    return fact->origin.standing == STANDING_CURRENT;
}

static bool same(const char *name, const char *other)
{
    return name && strcmp(name, other) == 0;
}

/* One failing check fails its layer, but one passing check does not pass it. */
static bool shows(const struct fact *fact, const char *subject, enum verdict result)
{
    return fact->result == result &&
           (same(fact->subject, subject) || (result == VERDICT_FAIL && same(fact->layer, subject)));
}

/* The best current pass of the very thing that failed, or of something that includes it. */
static const struct fact *answer_to(const struct facts *facts, const struct fact *failure)
{
    const struct fact *best = NULL;
    VECTOR_EACH (fact, &facts->all)
        if (is_current(fact) && fact->result == VERDICT_PASS &&
            (!best || fact->grade > best->grade) &&
            (shows(failure, fact->subject, VERDICT_FAIL) ||
             (fact->role == ROLE_WHOLE && same(fact->origin.source, failure->origin.source))))
            best = fact;
    return best;
}

/* A stale failure is set aside only by a current pass of more than low confidence. */
static bool is_superseded(const struct facts *facts, const struct fact *failure)
{
    const struct fact *pass =
        failure->origin.standing == STANDING_STALE ? answer_to(facts, failure) : NULL;
    return pass && pass->grade > LEVEL_LOW;
}

static void count_source(const char **sources, const char *source)
{
    size_t at = 0;
    while (at < ENOUGH_SOURCES && sources[at] && !names_alike(sources[at], source))
        at++;
    if (at < ENOUGH_SOURCES)
        sources[at] = source;
}

static void support_add(struct support *support, const struct claim *claim, const struct fact *fact)
{
    bool decides = !claim->authority || strcasecmp(claim->authority, fact->origin.source) == 0;
    if (!is_current(fact)) {
        support->lapsed = decides ? fact : support->lapsed;
        return;
    }
    if (!decides)
        support->outsider = fact;
    else if (!support->witness || fact->grade > support->witness->grade)
        support->witness = fact;
    support->best = fact->grade > support->best ? fact->grade : support->best;
    for (enum level grade = LEVEL_LOW; !fact->anecdote && grade <= fact->grade; grade++)
        count_source(support->sources[grade], fact->origin.source);
}

static enum level support_level(const struct support *support)
{
    if (!support->witness)
        return LEVEL_LOW;
    bool agreed = support->best < LEVEL_HIGH && support->sources[support->best][ENOUGH_SOURCES - 1];
    return support->best + agreed;
}

static void suspect(const char *name, struct ruling *ruling)
{
    const struct suspect *row = name ? suspect_named(name) : NULL;
    if (row)
        ruling->suspected[row - suspects] = true;
}

static void ask_for(const char *check, struct ruling *ruling)
{
    const struct suspect *row = suspect_named(check);
    AUTO_STRINGS struct strings ids = { 0 };
    if (row)
        suspect_checks(row, &ids);
    VECTOR_EACH (id, &ids)
        if (same(*id, check) || same(row->layer, check))
            ruling_note(&ruling->next_checks, "%s", *id);
}

/* What the evidence has that is nearly this name, if it has nothing by the name itself. */
static const char *near_subject(const struct facts *facts, const char *name)
{
    const char *near = NULL;
    size_t length = strlen(name);
    VECTOR_EACH (fact, &facts->all) {
        if (same(fact->subject, name) || same(fact->layer, name))
            return NULL;
        const char *names[] = { fact->subject, fact->layer };
        for (size_t i = 0; !near && length <= 40 && i < ARRAY_LEN(names); i++)
            if (names[i] && strlen(names[i]) <= length + 2 && strlen(names[i]) + 2 >= length &&
                spelling_distance(name, names[i]) <= (length > 5 ? 2U : 1U))
                near = names[i];
    }
    return near;
}

static void object_unsupported(const struct facts *facts, const struct claim *claim,
                               const struct support *support, struct ruling *ruling)
{
    const char *verb = claim->result == VERDICT_PASS ? "passes" : "fails";
    const struct fact *lapsed = support->lapsed;
    ask_for(claim->subject, ruling);
    if (lapsed) {
        ruling_object(ruling, RULE_STALE, "evidence[%zu] says that \"%s\" %s, but it %s",
                      lapsed->origin.index, claim->subject, verb,
                      standing_texts[lapsed->origin.standing]);
    } else if (support->outsider) {
        ruling_object(ruling, RULE_MISSING, "\"%s\" %s by \"%s\", but its source must be \"%s\"",
                      claim->subject, verb, support->outsider->origin.source, claim->authority);
    } else {
        const char *near = near_subject(facts, claim->subject);
        ruling_object(ruling, RULE_MISSING, "no undisputed evidence shows that \"%s\" %s%s%s%s",
                      claim->subject, verb, near ? "; did you mean " : "", near ? near : "",
                      near ? "?" : "");
    }
}

static enum level weigh_claim(const struct facts *facts, const struct claim *claim,
                              enum level needed, struct ruling *ruling)
{
    struct support support = { 0 };
    VECTOR_EACH (fact, &facts->all) {
        if (!shows(fact, claim->subject, claim->result))
            continue;
        const struct fact *pass =
            claim->result == VERDICT_FAIL && is_current(fact) ? answer_to(facts, fact) : NULL;
        if (pass)
            ruling_object(
                ruling, RULE_CONTRADICTORY,
                "evidence[%zu] shows a failure of \"%s\", and evidence[%zu] that \"%s\" passes",
                fact->origin.index, fact->subject, pass->origin.index, pass->subject);
        else
            support_add(&support, claim, fact);
    }
    enum level level = support_level(&support);
    if (!support.witness) {
        object_unsupported(facts, claim, &support, ruling);
        return level;
    }
    AUTO_FREE char *finding =
        xformat("\"%s\" %s by evidence[%zu] (%s), with %s confidence", claim->subject,
                claim->result == VERDICT_PASS ? "passes" : "fails", support.witness->origin.index,
                support.witness->origin.source, level_name(level));
    ruling_note(&ruling->grounds, "%s", finding);
    if (level < needed) {
        ruling_object(ruling, RULE_WEAK, "%s; this action needs %s", finding, level_name(needed));
        ask_for(claim->subject, ruling);
    }
    return level;
}

static bool is_success_check(const json_t *success, const char *subject)
{
    size_t index;
    const json_t *entry;
    json_array_foreach (success, index, entry)
        if (json_field_is(entry, "check", subject))
            return true;
    return false;
}

/* Any failure that is not superseded counts against the action, even of a check that `success`
 * does not name, unless the action is a repair. A report is named once, by its first failure. */
static void weigh_failures(const struct facts *facts, const json_t *success, bool repairing,
                           struct ruling *ruling)
{
    const struct fact *named = NULL;
    VECTOR_EACH (fact, &facts->all) {
        if (fact->result != VERDICT_FAIL || fact->origin.standing == STANDING_ELSEWHERE ||
            (fact->role == ROLE_NOT_WALL && !is_success_check(success, fact->subject)) ||
            is_superseded(facts, fact))
            continue;
        suspect(fact->layer, ruling);
        if (repairing || (named && named->origin.index == fact->origin.index))
            continue;
        named = fact;
        ruling_object(ruling, RULE_CONTRADICTORY,
                      "evidence[%zu] (%s) shows a failure of \"%s\"%s%s", fact->origin.index,
                      fact->origin.source, fact->subject, fact->note ? ": " : "",
                      fact->note ? fact->note : "");
        ruling->confidence = LEVEL_LOW;
    }
}

static void list_unknowns(const struct facts *facts, struct ruling *ruling)
{
    VECTOR_EACH (fact, &facts->all) {
        if (fact->role == ROLE_PART)
            continue;
        if (!is_current(fact))
            ruling_note(&ruling->unknowns, "evidence[%zu] supports nothing: it %s",
                        fact->origin.index, standing_texts[fact->origin.standing]);
        else if (fact->result == VERDICT_UNKNOWN)
            ruling_note(&ruling->unknowns, "evidence[%zu] leaves \"%s\" unknown",
                        fact->origin.index, fact->subject);
    }
    VECTOR_EACH (caveat, &facts->caveats)
        ruling_note(&ruling->unknowns, "%s", *caveat);
}

static void weigh_repair(const struct facts *facts, const char *repairs, const json_t *success,
                         enum level needed, struct ruling *ruling)
{
    ruling->confidence =
        weigh_claim(facts, &(struct claim){ repairs, VERDICT_FAIL }, needed, ruling);
    suspect(repairs, ruling);
    size_t index;
    const json_t *entry;
    json_array_foreach (success, index, entry) {
        ruling_note(&ruling->unknowns, "whether \"%s\" will pass afterwards, by %s",
                    json_field(entry, "check"), json_field(entry, "source"));
        ask_for(json_field(entry, "check"), ruling);
    }
}

static void weigh_reliance(const struct facts *facts, const json_t *success, enum level needed,
                           struct ruling *ruling)
{
    size_t index;
    const json_t *entry;
    json_array_foreach (success, index, entry) {
        struct claim claim = { json_field(entry, "check"), VERDICT_PASS,
                               json_field(entry, "source") };
        enum level level = weigh_claim(facts, &claim, needed, ruling);
        if (!index || level < ruling->confidence)
            ruling->confidence = level;
    }
}

void rule_on_evidence(const json_t *input, const struct facts *facts, struct ruling *ruling)
{
    const json_t *action = json_object_get(input, "action");
    const json_t *success = json_object_get(input, "success");
    const char *repairs = json_field(action, "repairs");
    enum level needed = json_array_size(json_object_get(action, "irreversible"))
                            ? LEVEL_HIGH
                            : level_named(json_field(action, "impact"));
    if (!json_array_size(success))
        ruling_object(ruling, RULE_MISSING,
                      "success names no check, so nothing could show that the action is right");
    if (repairs)
        weigh_repair(facts, repairs, success, needed, ruling);
    else
        weigh_reliance(facts, success, needed, ruling);
    weigh_failures(facts, success, repairs != NULL, ruling);
    list_unknowns(facts, ruling);
}
