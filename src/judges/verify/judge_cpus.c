/* The judge of `cpus`. A busy machine slows a job as a cap does, so the cap that is tried lies well
 * below what a bare probe gets of a CPU just then. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

/* What the check's probe spins for. */
#define SPENT_MS 100
#define CONTROL_TRIES 3

/* Runs the control. Gives a cap in thousandths of a CPU, or 0 if the control failed. */
static uint64_t choose_cap(const struct check_run *run, uint64_t most)
{
    const uint64_t least = limit_kinds[LIMIT_CPUS].least;
    uint64_t share = 0;
    bool ran = true;
    for (int tries = 0; ran && tries < CONTROL_TRIES && share < 3 * least; tries++) {
        AUTO_PROBE_RUN struct probe_run control;
        check_try(run, true, run->check->probe, NULL, &control);
        ran = control.answer == ANSWER_REACHED;
        share = ran ? SPENT_MS * UINT64_C(1000) / MAX(control.wall_ms, SPENT_MS) : 0;
    }
    bool enough = share >= 3 * least;
    if (!check_control(run, enough, "the bare probe used %" PRIu64 "%% of a CPU%s", share / 10,
                       ran && !enough ? "; run this again when the machine is less busy" : ""))
        return 0;
    return MAX(least, MIN(most, share / 4));
}

static void rule_on_clock(const struct check_run *run, uint64_t cap,
                          const struct probe_run *subject)
{
    /* The first period's quota is there at once. */
    uint64_t least_ms = SPENT_MS * UINT64_C(700) / cap;
    check_decide(run, verdict_if(subject->answer && subject->wall_ms < least_ms, subject->answer),
                 "host", "with a cap of %s, scaled down: %s in %" PRIu64 " ms",
                 limit_format(LIMIT_CPUS, cap).text, subject->said, subject->wall_ms);
}

/* An engine takes long to start with or without a cap, and its guest counts the time that it was
 * held back as used. So this goes by what the host counted while the probe ran. */
static void rule_on_usage(const struct check_run *run, uint64_t cap,
                          const struct probe_run *subject)
{
    const json_t *usage = json_object_get(subject->record, "usage");
    json_int_t cpu_ms = json_count(usage, "cpu_ms"), wall_ms = json_count(usage, "wall_ms");
    bool measured = subject->answer && cpu_ms;
    bool over = cpu_ms * 1000 > wall_ms * (json_int_t)cap * 3 / 2;
    check_decide(run, verdict_if(measured && over, measured), "record",
                 "with a cap of %s, scaled down: %lld ms of CPU in %lld ms",
                 limit_format(LIMIT_CPUS, cap).text, cpu_ms, wall_ms);
}

void judge_cpus(const struct check_run *run)
{
    bool has_engine = check_has_engine(run);
    uint64_t cap = choose_cap(run, has_engine ? 200 : 100);
    if (!cap)
        return;
    AUTO_PROBE_RUN struct probe_run subject;
    struct limits limits = { .of[LIMIT_CPUS] = cap };
    limits.of[LIMIT_TIMEOUT] = limits.of[LIMIT_CPU_TIME] = PROBE_LONGEST_SECONDS * 1000;
    check_try(run, false, has_engine ? "spin 500" : run->check->probe, &limits, &subject);
    if (has_engine)
        rule_on_usage(run, cap, &subject);
    else
        rule_on_clock(run, cap, &subject);
    if (subject.answer && probe_run_enforced_by(&subject, LIMIT_CPUS, "affinity"))
        check_fail_waivably(run, "cgroup-limits", "record",
                            "with no cgroup, a job is only kept to whole CPUs");
}
