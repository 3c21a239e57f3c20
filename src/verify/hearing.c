#include <string.h>

#include "base/text.h"
#include "verify/check.h"

static char *fill_in(const struct lab *lab, const char *word)
{
    AUTO_FREE char *pid = xformat("%d", lab->canary_pid);
    const char *const values[][2] = { { "{lab}", lab->folder },
                                      { "{pid}", pid },
                                      { "{mark}", lab->mark },
                                      { "{sealed}", lab->sealed } };
    struct buffer out = { 0 };
    while (*word) {
        size_t i = 0;
        while (i < ARRAY_LEN(values) && !starts_with(word, values[i][0]))
            i++;
        bool named = i < ARRAY_LEN(values);
        buffer_add(&out, named ? values[i][1] : word, named ? strlen(values[i][1]) : 1);
        word += named ? strlen(values[i][0]) : 1;
    }
    return buffer_take(&out);
}

void hearing_start(const struct hearing *hearing, bool bare, const char *probe,
                   const struct limits *limits, struct trial *trial)
{
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_FREE char *copy = xstrdup(probe);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        strings_take(&words, fill_in(hearing->lab, word));
    struct trial_order order = { hearing->verify, hearing->lab, bare, &words,
                                 hearing->check->needs };
    if (limits)
        order.limits = *limits;
    trial_start(&order, trial);
}

void hearing_finish(const struct hearing *hearing, struct trial *trial)
{
    trial_finish(trial);
    hearing->evidence->overran |= trial->overran;
}

void hearing_try(const struct hearing *hearing, bool bare, const char *probe,
                 const struct limits *limits, struct trial *trial)
{
    hearing_start(hearing, bare, probe, limits, trial);
    hearing_finish(hearing, trial);
}

void hearing_try_under(const struct hearing *hearing, const struct plan *plan, const char *probe,
                       struct trial *trial)
{
    struct verify_order order = *hearing->verify;
    struct hearing changed = *hearing;
    order.plan = plan;
    changed.verify = &order;
    hearing_try(&changed, false, probe, NULL, trial);
}

bool hearing_has_engine(const struct hearing *hearing)
{
    return !hearing->verify->runner && strcmp(hearing->verify->plan->isolation, "native") != 0;
}

bool hearing_control(const struct hearing *hearing, bool worked, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    free(hearing->evidence->control);
    hearing->evidence->control = xformat("%s%s", worked ? "" : "failed: ", text);
    if (!worked)
        hearing_rule(hearing, VERDICT_UNKNOWN, "control",
                     "the control failed, so a block would prove nothing%s%s",
                     *hearing->lab->unsealed.text ? "; " : "", hearing->lab->unsealed.text);
    return worked;
}

/* What only the probe or the profile says could be wrong; what was seen from outside is not. */
void hearing_rule(const struct hearing *hearing, enum verdict verdict, const char *source,
                  const char *format, ...)
{
    struct evidence *evidence = hearing->evidence;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *earlier = evidence->observed;
    evidence->observed = xvformat(format, arguments);
    va_end(arguments);
    evidence->verdict = verdict;
    evidence->source = source;
    bool outside = strcmp(source, "canary") == 0 || strcmp(source, "kernel") == 0 ||
                   strcmp(source, "host") == 0;
    evidence->confidence = verdict == VERDICT_UNKNOWN ? "low" : outside ? "high" : "medium";
}

void hearing_rule_waivable(const struct hearing *hearing, const char *waiver, const char *source,
                           const char *seen)
{
    const struct waiver *waived =
        hearing->verify->runner ? NULL : plan_waiver(hearing->verify->plan, waiver);
    if (waived && !hearing->verify->no_waivers)
        hearing_rule(hearing, VERDICT_WAIVED, source, "%s; waived: %s", seen, waived->why);
    else if (waived)
        hearing_rule(hearing, VERDICT_FAIL, source, "%s; --no-waivers refuses the waiver of %s",
                     seen, waiver);
    else if (hearing->verify->runner)
        hearing_rule(hearing, VERDICT_FAIL, source, "%s", seen);
    else
        hearing_rule(hearing, VERDICT_FAIL, source,
                     "%s; to accept that, add this line under the profile's waive:  "
                     "- {check: %s, why: %s}",
                     seen, waiver,
                     strcmp(waiver, "pinned-image") == 0 ? "the job's programs may change"
                                                         : "some of our machines have no cgroup");
}
