#include "judges/assess/facts.h"

#include <ctype.h>
#include <string.h>

#include "base/formats/json_text.h"
#include "judges/assess/layers.h"
#include "judges/assess/moment.h"

/* Clocks of two machines may differ by this much. */
#define CLOCK_SLACK_MS ((int64_t)5 * 60 * 1000)

static const char *const level_names[] = { "low", "medium", "high" };

struct frame {
    const json_t *target;
    const json_t *freshness; /* NULL if none is declared */
    int64_t now_ms;
};

const char *level_name(enum level level)
{
    return level_names[level];
}

enum level level_named(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_LEN(level_names); i++)
        if (strcmp(name, level_names[i]) == 0)
            return (enum level)i;
    return LEVEL_LOW;
}

bool names_alike(const char *first, const char *second)
{
    for (;; first++, second++) {
        while (isspace((unsigned char)*first) || ispunct((unsigned char)*first))
            first++;
        while (isspace((unsigned char)*second) || ispunct((unsigned char)*second))
            second++;
        if (!*first || tolower((unsigned char)*first) != tolower((unsigned char)*second))
            return !*first && !*second;
    }
}

static enum standing tie_version(const char *wanted, const char *version)
{
    if (strcmp(wanted, version) == 0)
        return STANDING_CURRENT;
    wanted += *wanted == 'v' || *wanted == 'V';
    version += *version == 'v' || *version == 'V';
    return names_alike(wanted, version) ? STANDING_MISSPELLED : STANDING_ELSEWHERE;
}

/* Each of `version` and `digest` may be NULL. */
static enum standing tie(const json_t *target, const char *version, const char *digest)
{
    const char *wanted = json_field(target, "plan_digest");
    if (digest && wanted)
        return strcasecmp(digest, wanted) == 0 ? STANDING_CURRENT : STANDING_ELSEWHERE;
    if (version)
        return tie_version(json_field(target, "version"), version);
    return digest && json_field_is(target, "version", digest) ? STANDING_CURRENT : STANDING_UNTIED;
}

static void settle(const struct frame *frame, enum standing tied, const char *time,
                   struct origin *origin)
{
    bool dated = moment_parse(time, &origin->time_ms);
    int64_t age = frame->now_ms - origin->time_ms;
    origin->standing = tied;
    if (tied != STANDING_CURRENT)
        return;
    if (!dated)
        origin->standing = STANDING_UNDATED;
    else if (age < -CLOCK_SLACK_MS)
        origin->standing = STANDING_FUTURE;
    else if (!frame->freshness || age > json_integer_value(frame->freshness))
        origin->standing = STANDING_STALE;
}

/* `label` is the entry around the report. Its time and version count only if the report has none.
 */
static void take_report(const struct frame *frame, const json_t *report, const json_t *label,
                        size_t index, struct facts *facts)
{
    const struct report_reader *reader = report_reader_of(report);
    struct origin origin = { index, reader->source };
    const char *started = json_field(report, "started");
    /* Under a runner, the plan is only what another sandbox was compared with. */
    const char *digest = json_field(report, "runner") ? NULL : json_field(report, "plan_digest");
    settle(frame, tie(frame->target, json_field(label, "version"), digest),
           started ? started : json_field(label, "time"), &origin);
    reader->read(report, origin, facts);
}

static int take_observation(const struct frame *frame, const json_t *entry, size_t index,
                            struct facts *facts, struct error *err)
{
    static const char *const reserved[] = { SOURCE_VERIFY, SOURCE_RECORD, SOURCE_AUDIT };
    struct origin origin = { index, json_field(entry, "source") };
    for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
        if (names_alike(origin.source, reserved[i]))
            return error_set(err,
                             "evidence[%zu].source: only a report speaks for %s; put its JSON "
                             "in the evidence, in the place of this entry",
                             index, reserved[i]);
    settle(frame, tie(frame->target, json_field(entry, "version"), NULL), json_field(entry, "time"),
           &origin);
    const char *symptom = json_field(entry, "symptom");
    const char *subject = symptom ? symptom : json_field(entry, "check");
    const struct suspect *suspect = suspect_named(subject);
    enum level most = json_field_is(entry, "method", "controlled-test") ? LEVEL_HIGH
                      : json_field_is(entry, "method", "inspection")    ? LEVEL_MEDIUM
                                                                        : LEVEL_LOW;
    enum level stated = level_named(json_field(entry, "confidence"));
    *VECTOR_ADD(&facts->all) = (struct fact){
        .origin = origin,
        .subject = subject,
        .layer = suspect ? suspect->layer : NULL,
        .result = symptom ? VERDICT_FAIL : verdict_named(json_field(entry, "result")),
        .grade = stated < most ? stated : most,
        .anecdote = most == LEVEL_LOW,
        .note = xstrdup(json_field(entry, "observed")),
    };
    return 0;
}

int facts_gather(const json_t *input, uint64_t now_ms, struct facts *facts, struct error *err)
{
    const struct frame frame = {
        json_object_get(input, "target"),
        json_object_get(json_object_get(input, "constraints"), "freshness"),
        (int64_t)now_ms,
    };
    size_t index;
    const json_t *entry;
    json_array_foreach (json_object_get(input, "evidence"), index, entry) {
        if (json_object_get(entry, "schema"))
            take_report(&frame, entry, NULL, index, facts);
        else if (json_object_get(entry, "report"))
            take_report(&frame, json_object_get(entry, "report"), entry, index, facts);
        else if (take_observation(&frame, entry, index, facts, err) < 0)
            return -1;
        if (facts->all.count > MOST_FACTS)
            return error_set(err,
                             "evidence[%zu]: there are more than %d observations, checks and "
                             "findings; keep the latest reports",
                             index, MOST_FACTS);
    }
    return 0;
}

void facts_free(struct facts *facts)
{
    VECTOR_EACH (fact, &facts->all)
        free(fact->note);
    free(facts->all.items);
    strings_free(&facts->caveats);
}
