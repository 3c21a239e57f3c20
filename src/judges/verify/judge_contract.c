/* Judges of what the profile declares. A reason is shown as declared: nothing here proves it true.
 * The control is the same rule on a profile that lacks what it asks for. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "judges/verify/check.h"
#include "supervisor/plan/profile.h"
#include "supervisor/plan/reference.h"

/* Says what is wrong and gives false, or says what was declared. */
typedef bool rule(const struct plan *plan, struct buffer *seen);

static void apply(const struct check_run *run, rule *holds, const struct plan *faulty)
{
    AUTO_BUFFER struct buffer control = { 0 }, seen = { 0 };
    bool caught = !holds(faulty, &control), held = holds(run->verify->plan, &seen);
    if (check_control(run, caught, "a faulty profile is caught: %s", buffer_text(&control)))
        check_decide(run, held ? VERDICT_PASS : VERDICT_FAIL, "profile", "%s", buffer_text(&seen));
}

static bool has_threat(const struct plan *plan, struct buffer *seen)
{
    const struct threat *threat = &plan->threat;
    const char *const fields[][2] = { { "attacker_controls", threat->attacker_controls },
                                      { "trusted_inputs", threat->trusted_inputs },
                                      { "sensitivity", sensitivity_names[threat->sensitivity] },
                                      { "worst_case", threat->worst_case } };
    AUTO_FREE char *unedited = starter_unedited(threat);
    if (unedited)
        buffer_add_text(seen, unedited);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (!fields[i][1])
            buffer_format(seen, "%sthreat.%s is missing", seen->size ? "; " : "", fields[i][0]);
    if (seen->size)
        return false;
    buffer_format(seen, "declared: the attacker controls %s; the worst case is %s",
                  threat->attacker_controls, threat->worst_case);
    return true;
}

void judge_threat(const struct check_run *run)
{
    apply(run, has_threat, &(struct plan){ 0 });
}

static bool has_reasons(const struct plan *plan, struct buffer *seen)
{
    VECTOR_EACH (grant, &plan->grants)
        if (!grant->why || strcmp(grant->why, WHY_OF_A_FLAG) == 0)
            buffer_format(seen, "the %s grant %s has no reason; ", grant->kind, grant->what);
    if (seen->size) {
        buffer_add_text(seen, "put each in the profile with a why");
        return false;
    }
    buffer_add_text(seen, plan->grants.count ? "declared, not proven" : "nothing is granted");
    VECTOR_EACH (grant, &plan->grants)
        buffer_format(seen, "; %s %s: %s", grant->kind, grant->what, grant->why);
    return true;
}

void judge_reasons(const struct check_run *run)
{
    struct grant unexplained = { "input", (char *)"src", NULL };
    apply(run, has_reasons, &(struct plan){ .grants = { &unexplained, 1, 1 } });
}

static bool is_reviewed(const struct plan *plan, struct buffer *seen)
{
    bool passed =
        plan->review_by && strncmp(plan->review_by, clock_timestamp(clock_wall_ms()).text, 10) < 0;
    if (plan->review_by)
        buffer_format(seen, "the review %s due by %s", passed ? "was" : "is", plan->review_by);
    else
        buffer_add_text(seen, "no review date is set, so none has passed");
    return !passed;
}

void judge_review(const struct check_run *run)
{
    apply(run, is_reviewed, &(struct plan){ .review_by = (char *)"2000-01-01" });
}

/* The network must fit what the data is declared to be. */
static bool has_purpose(const struct plan *plan, struct buffer *seen)
{
    const struct strings *outputs =
        plan->outputs.require.count ? &plan->outputs.require : &plan->outputs.keep;
    AUTO_FREE char *names = text_few_of(outputs);
    bool public_anywhere = false;
    VECTOR_EACH (grant, &plan->network.grants)
        public_anywhere |=
            grant->host && !grant->private && !grant->methods.count && !grant->max_sent;
    bool leaks = public_anywhere && plan->threat.sensitivity == SENSITIVITY_CONFIDENTIAL;
    if (leaks)
        buffer_add_text(seen, "confidential data, and a public host that takes any upload; narrow "
                              "it with methods or max_sent");
    else
        buffer_format(seen, "declared: %s data; the outputs are %s",
                      sensitivity_names[plan->threat.sensitivity]
                          ? sensitivity_names[plan->threat.sensitivity]
                          : "unstated",
                      outputs->count ? names : "whatever the job writes");
    return !leaks;
}

void judge_purpose(const struct check_run *run)
{
    struct network_grant open = { .host = (char *)LAB_OTHER };
    apply(run, has_purpose,
          &(struct plan){ .threat = { .sensitivity = SENSITIVITY_CONFIDENTIAL },
                          .network = { .grants = { &open, 1, 1 } } });
}

static void judge_stored(const struct check_run *run, const struct image *image)
{
    struct error err;
    AUTO_STRINGS struct strings differences = { 0 };
    AUTO_FREE char *pinned = reference_format(image->name, image->digest);
    if (image_check(image, NULL, &differences, &err) < 0) {
        check_decide(run, VERDICT_UNKNOWN, "host", "%s", err.text);
    } else if (differences.count) {
        AUTO_FREE char *few = text_few_of(&differences);
        check_decide(run, VERDICT_FAIL, "host", "%s is not as it was imported: %s", pinned, few);
    } else if (!strchr(run->verify->plan->image, '@')) {
        AUTO_FREE char *seen =
            xformat("the name %s can come to mean another image; write %s", image->name, pinned);
        check_fail_waivably(run, "pinned-image", "profile", seen);
    } else {
        check_decide(run, VERDICT_PASS, "host", "every file of %s is as it was imported", pinned);
    }
}

void judge_pinned(const struct check_run *run)
{
    check_control(run, true, "none is needed: the files match a digest or they do not");
    if (run->verify->image)
        judge_stored(run, run->verify->image);
    else
        check_fail_waivably(run, "pinned-image", "profile",
                            "the job runs on this machine's /usr, which can change");
}

/* The only check that copies the profile's own inputs. */
void judge_starts(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    check_try(run, true, run->check->probe, NULL, &control);
    check_try(run, false, run->check->probe, NULL, &subject);
    if (check_control(run, control.answer, "the bare probe: %s", control.said))
        check_decide(run, subject.answer ? VERDICT_PASS : VERDICT_UNKNOWN, "probe", "%s%s",
                     subject.answer ? "" : "the probe did not run: ", subject.said);
}
