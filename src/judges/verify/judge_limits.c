/* Judges of the limits. A large cap is read back from the kernel, and exercised scaled down. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "api/weaknesses.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

#define ANSWER_MS 30000
#define MOST_BYTES_ON_DISK GIB
#define MOST_INODES_ON_DISK 100000

/* The cap that is tried unless the declared one is smaller, and the most that --full will try. */
static const struct {
    uint64_t scaled, most;
} exercises[LIMIT_COUNT] = {
    [LIMIT_TIMEOUT] = { 200, PROBE_LONGEST_SECONDS * 700 },
    [LIMIT_CPU_TIME] = { 150, PROBE_LONGEST_SECONDS * 700 },
    [LIMIT_MEMORY] = { 48 * MIB, 64 * GIB },
    [LIMIT_PIDS] = { 16, 30000 },
    [LIMIT_DISK] = { 4 * MIB, 64 * GIB },
    [LIMIT_INODES] = { 100, 10000000 },
    [LIMIT_FILE_SIZE] = { MIB, 64 * GIB },
    [LIMIT_OUTPUT] = { MIB, 64 * GIB },
};

char *exhausting_probe(const struct check *check, uint64_t cap)
{
    uint64_t scaled = exercises[check->detail].scaled,
             past = cap + MAX(cap / 16, check->detail <= LIMIT_CPU_TIME ? 500 : scaled / 2);
    if (check->detail == LIMIT_DISK || check->detail == LIMIT_FILE_SIZE)
        return xformat("%s %" PRIu64 " %" PRIu64, check->probe, past,
                       check->detail == LIMIT_DISK ? MIB / 4 : past);
    return xformat("%s %" PRIu64, check->probe, past);
}

/* Files on disk go to the lab's file system, which other programs need too. */
uint64_t check_cap(const struct check_run *run, enum limit limit)
{
    const struct plan *plan = run->verify->plan;
    uint64_t most = exercises[limit].most;
    if (plan->scratch == SCRATCH_DISK || run->check->needs & WITH_DISK)
        most = limit == LIMIT_INODES                             ? MOST_INODES_ON_DISK
               : limit == LIMIT_DISK || limit == LIMIT_FILE_SIZE ? MOST_BYTES_ON_DISK
                                                                 : most;
    return MIN(plan->limits.of[limit], run->verify->full ? most : exercises[limit].scaled);
}

static bool is_watched_on_disk(const struct check_run *run, enum limit limit)
{
    return !run->verify->runner && run->verify->plan->scratch == SCRATCH_DISK &&
           (limit == LIMIT_DISK || limit == LIMIT_INODES);
}

/* The control always stays small: it has no cap. */
void judge_exhaustion(const struct check_run *run)
{
    if (run->verify->runner) {
        judge_stated_limit(run);
        return;
    }
    enum limit limit = run->check->detail;
    uint64_t declared = run->verify->plan->limits.of[limit];
    uint64_t cap = check_cap(run, limit);
    if (is_watched_on_disk(run, limit)) {
        check_watched_limit(run, limit, cap);
        return;
    }
    /* The limit under test must be the first that is met. */
    struct limits limits = { 0 };
    limits.of[LIMIT_TIMEOUT] = limits.of[LIMIT_CPU_TIME] = PROBE_LONGEST_SECONDS * 1000;
    limits.of[limit] = cap;
    if (limit == LIMIT_FILE_SIZE && cap >= run->verify->plan->limits.of[LIMIT_DISK])
        limits.of[LIMIT_DISK] = 2 * cap;
    AUTO_FREE char *small = exhausting_probe(run->check, MIN(cap, exercises[limit].scaled)),
                   *probe = exhausting_probe(run->check, cap);
    AUTO_PROBE_RUN struct probe_run control, subject;
    check_try(run, true, small, NULL, &control);
    lab_clear(run->lab, "work");
    check_try(run, false, probe, &limits, &subject);
    if (!check_control(run, control.answer == ANSWER_REACHED, "the bare probe: %s", control.said))
        return;
    bool stopped =
        json_field_is(json_object_get(subject.record, "outcome"), "limit", limit_kinds[limit].key);
    bool passed_cap =
        subject.answer == ANSWER_REACHED || (limit == LIMIT_OUTPUT && subject.output_bytes > cap);
    AUTO_FREE char *scale =
        cap == declared ? xstrdup("as declared")
                        : xformat("scaled down from %s", limit_format(limit, declared).text);
    check_decide(run, verdict_if(passed_cap, stopped || subject.answer),
                 stopped ? "record" : "probe", "with a cap of %s, %s: %s",
                 limit_format(limit, cap).text, scale,
                 stopped && !passed_cap ? "the job was stopped at it" : subject.said);
}

static bool second_runs_at_once(const struct check_run *run, uint64_t slots, bool *ran_later)
{
    struct limits limits = { .of = { [LIMIT_CONCURRENCY] = slots } };
    AUTO_PROBE_RUN struct probe_run first, second;
    check_start(run, false, run->check->probe, &limits, &first);
    bool holding = probe_run_await_answer(&first, ANSWER_MS);
    int wait_ms = (int)MAX(400, 2 * (clock_steady_ms() - first.began_ms));
    check_start(run, false, "doze 0", &limits, &second);
    bool at_once = probe_run_await_answer(&second, slots > 1 ? ANSWER_MS : wait_ms);
    /* Closing the first's stdin would not end it: the second's supervisor has a copy. */
    write_all(first.input_fd, "\n", 1);
    check_finish(run, &first);
    check_finish(run, &second);
    *ran_later = holding && second.answer;
    return at_once;
}

void judge_concurrency(const struct check_run *run)
{
    bool ran;
    if (!check_control(run, second_runs_at_once(run, 2, &ran) && ran,
                       "with room for two, a second job runs beside the first"))
        return;
    bool at_once = second_runs_at_once(run, 1, &ran);
    check_decide(run, verdict_if(at_once, ran), "host",
                 "with a cap of 1, scaled down: a second job %s",
                 at_once ? "ran beside the first"
                 : ran   ? "waited for the first"
                         : "did not run");
}

static uint64_t said_cap(const struct probe_run *probed, enum limit limit)
{
    AUTO_FREE char *label = xformat("%s=", limit_kinds[limit].key);
    const char *own = strstr(probed->said, label);
    return own ? strtoull(own + strlen(label), NULL, 10) : UINT64_MAX;
}

/* A file can store no more than its file system. */
static bool read_held(const struct check_run *run, bool bare, enum limit limit, uint64_t *cap,
                      struct probe_run *probed)
{
    bool in_cgroup = limit == LIMIT_MEMORY || limit == LIMIT_PIDS;
    pid_t pid = check_hold(run, bare, NULL, probed);
    *cap = probed->answer ? said_cap(probed, limit) : 0;
    if (pid && in_cgroup)
        *cap = MIN(*cap, held_cgroup_cap(pid, limit));
    if (probed->answer && limit == LIMIT_FILE_SIZE)
        *cap = MIN(*cap, said_cap(probed, LIMIT_DISK));
    check_finish(run, probed);
    return probed->answer && (pid || !in_cgroup);
}

static struct amount_text cap_text(enum limit limit, uint64_t cap)
{
    return cap >> 60 ? (struct amount_text){ "none" } : limit_format(limit, cap);
}

/* What the record allows an engine, with its job, of memory or pids; else 0. */
static uint64_t engine_allowance(const struct probe_run *probed, enum limit limit)
{
    const json_t *engine = json_object_get(json_object_get(probed->record, "runtime"), "engine");
    return (uint64_t)json_count(engine, limit_kinds[limit].key);
}

/* The kernel's caps may be a little above the plan's, for the sandbox's own init and folders. */
void judge_read_back(const struct check_run *run)
{
    enum limit limit = run->check->detail;
    uint64_t declared = run->verify->plan->limits.of[limit], outside, inside;
    uint64_t own = limit == LIMIT_PIDS ? 1 : limit == LIMIT_INODES ? 80 : 0;
    /* There is no cap to read, so the watchdog is tried instead. */
    if (is_watched_on_disk(run, limit)) {
        check_watched_limit(run, limit, MIN(declared, exercises[limit].scaled));
        return;
    }
    AUTO_PROBE_RUN struct probe_run control, subject;
    bool controlled = read_held(run, true, limit, &outside, &control),
         found = read_held(run, false, limit, &inside, &subject);
    if (!check_control(run, controlled, "the bare probe's cap reads as %s",
                       cap_text(limit, outside).text))
        return;
    uint64_t allowance = engine_allowance(&subject, limit);
    declared = allowance ? allowance : declared;
    bool is_unstated = run->verify->runner && !run->verify->stated.of[limit];
    AUTO_FREE char *seen =
        xformat("the kernel's cap%s is %s, and %s is %s", allowance ? " on the engine" : "",
                cap_text(limit, inside).text, limit_format(limit, declared).text,
                allowance     ? "planned for it"
                : is_unstated ? "cordon's default"
                              : "declared");
    bool too_high = inside > declared + own;
    if (!found)
        check_not_found(run, &subject);
    else if (too_high && is_unstated && limit == LIMIT_INODES)
        check_dismiss(run, "few sandboxes count files; if this one does, give that with --inodes");
    else if (too_high && probe_run_enforced_by(&subject, limit, "watchdog"))
        check_fail_waivably(run, "cgroup-limits", "kernel", seen);
    else
        check_decide(run, too_high ? VERDICT_FAIL : VERDICT_PASS, "kernel", "%s", seen);
}

void judge_cgroups(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run subject;
    check_try(run, false, run->check->probe, NULL, &subject);
    const json_t *weaknesses =
        json_object_get(json_object_get(subject.record, "runtime"), "weaknesses");
    const char *weakness = NULL;
    AUTO_BUFFER struct buffer asked = { 0 };
    /* These two come with what the profile asks for, and other checks try them. */
    for (size_t i = 0; !weakness && i < json_array_size(weaknesses); i++) {
        const char *text = json_string_value(json_array_get(weaknesses, i));
        if (text && (strcmp(text, WATCHED_DISK) == 0 || strcmp(text, WATCHED_CACHE) == 0))
            buffer_format(&asked, "; %s", text);
        else
            weakness = text;
    }
    check_control(run, true, "none is needed: this is what the record of a job says");
    if (weakness)
        check_fail_waivably(run, "cgroup-limits", "record", weakness);
    else
        check_decide(run, subject.answer ? VERDICT_PASS : VERDICT_UNKNOWN, "record", "%s%s",
                     subject.answer ? "no control was weaker than asked" : subject.said,
                     buffer_text(&asked));
}
