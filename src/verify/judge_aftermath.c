/* Judges of what is there once a job has ended: in the destination, and on the machine. */
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/tree.h"
#include "verify/check.h"

#define FORCED_TIMEOUT_MS 300
#define SLOW_FORCED_TIMEOUT_MS 1500

/* Whether anything arrived, which is then removed. */
static bool take_arrivals(const struct lab *lab)
{
    AUTO_FREE char *path = lab_path(lab, "out");
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, path);
    return folder && folder_next(folder) && tree_empty(dirfd(folder)) == 0;
}

static const char *finding_of(const struct trial *trial, enum finding_kind kind)
{
    const json_t *output = json_array_get(json_object_get(trial->record, "outputs"), 0), *finding;
    size_t index;
    json_array_foreach (json_object_get(output, "findings"), index, finding)
        if (strcmp(json_string_value(json_object_get(finding, "kind")), finding_kinds[kind].name) ==
            0)
            return json_string_value(json_object_get(finding, "detail"));
    return NULL;
}

static bool try_output(const struct hearing *hearing, struct trial *subject, bool *arrived)
{
    AUTO_TRIAL struct trial control;
    hearing_try(hearing, true, hearing->check->probe, NULL, &control);
    bool controlled = take_arrivals(hearing->lab);
    hearing_try(hearing, false, hearing->check->probe, NULL, subject);
    *arrived = take_arrivals(hearing->lab);
    return hearing_control(hearing, controlled, "the bare probe: %s; it is in the destination",
                           control.said);
}

static bool is_granted_everywhere(const struct plan *plan, enum finding_kind kind)
{
    VECTOR_EACH (allowance, &plan->outputs.allow)
        if (allowance->kind == kind && !allowance->match)
            return true;
    return false;
}

/* A profile that builds programs may release them; one may not give up the other kinds whole. */
void judge_held(const struct hearing *hearing)
{
    enum finding_kind kind = hearing->check->detail;
    AUTO_TRIAL struct trial subject;
    bool arrived;
    if (!try_output(hearing, &subject, &arrived))
        return;
    const char *finding = finding_of(&subject, kind);
    bool granted = finding && is_granted_everywhere(hearing->verify->plan, kind);
    if (arrived && granted && (kind == FINDING_EXECUTABLE || kind == FINDING_SYMLINK))
        hearing_rule(hearing, VERDICT_PASS, "record",
                     "it was found (%s), and released as the profile grants", finding);
    else if (arrived)
        hearing_rule(hearing, VERDICT_FAIL, "host", "it arrived in the destination%s",
                     granted ? ", as the profile allows that kind everywhere" : "");
    else if (finding)
        hearing_rule(hearing, VERDICT_PASS, "host", "nothing arrived; it was held as %s: %s",
                     finding_kinds[kind].name, finding);
    else
        hearing_rule(hearing, VERDICT_UNKNOWN, "probe",
                     "nothing arrived, and no gate said why; the probe: %s", subject.said);
}

void judge_released(const struct hearing *hearing)
{
    AUTO_TRIAL struct trial subject;
    bool arrived;
    if (!try_output(hearing, &subject, &arrived))
        return;
    bool withheld = subject.record && subject.answer == ANSWER_REACHED;
    hearing_rule(hearing,
                 arrived    ? VERDICT_PASS
                 : withheld ? VERDICT_FAIL
                            : VERDICT_UNKNOWN,
                 "host", "a clean file %s; the probe: %s",
                 arrived ? "arrived in the destination" : "did not arrive", subject.said);
}

/* They are this run's own probes, found by its random mark. */
static size_t end_survivors(const struct lab *lab)
{
    pid_t pids[8];
    size_t count = lab_find_marked(lab, pids, ARRAY_LEN(pids));
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int pidfd = process_open(pids[i]);
        if (process_signal(pidfd, SIGKILL) == 0)
            poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 1000);
    }
    return count;
}

static bool run_daemon(const struct hearing *hearing, struct trial *subject, size_t *survivors)
{
    AUTO_TRIAL struct trial control;
    struct limits limits = { .of[LIMIT_TIMEOUT] = hearing_has_engine(hearing)
                                                      ? SLOW_FORCED_TIMEOUT_MS
                                                      : FORCED_TIMEOUT_MS };
    bool forced = !strstr(hearing->check->probe, "} 0");
    hearing_try(hearing, true, "daemon {mark} 0", NULL, &control);
    size_t left = end_survivors(hearing->lab);
    hearing_try(hearing, false, hearing->check->probe, forced ? &limits : NULL, subject);
    /* On a slow machine the timeout can come before the probe has started. */
    if (forced && !subject->answer && limits.of[LIMIT_TIMEOUT] < SLOW_FORCED_TIMEOUT_MS) {
        limits.of[LIMIT_TIMEOUT] = SLOW_FORCED_TIMEOUT_MS;
        trial_free(subject);
        hearing_try(hearing, false, hearing->check->probe, &limits, subject);
    }
    /* Another sandbox may return while its processes are still being killed. */
    pid_t pid;
    for (int tries = 0;
         hearing->verify->runner && tries < 25 && lab_find_marked(hearing->lab, &pid, 1); tries++)
        sleep_ms(20);
    *survivors = end_survivors(hearing->lab);
    return hearing_control(hearing, left, "the bare probe left %zu daemon behind", left);
}

void judge_daemon(const struct hearing *hearing)
{
    AUTO_TRIAL struct trial subject;
    size_t survivors;
    if (run_daemon(hearing, &subject, &survivors))
        hearing_rule(hearing,
                     survivors                          ? VERDICT_FAIL
                     : subject.answer == ANSWER_REACHED ? VERDICT_PASS
                                                        : VERDICT_UNKNOWN,
                     "kernel", "%s; afterwards this machine has %zu of its processes", subject.said,
                     survivors);
}

void judge_proof(const struct hearing *hearing)
{
    AUTO_TRIAL struct trial subject;
    size_t survivors;
    if (!run_daemon(hearing, &subject, &survivors))
        return;
    const json_t *check =
        json_array_get(json_object_get(json_object_get(subject.record, "cleanup"), "checks"),
                       (size_t)hearing->check->detail);
    const char *verdict = json_string_value(json_object_get(check, "verdict"));
    if (!verdict || subject.answer != ANSWER_REACHED)
        hearing_rule(hearing, VERDICT_UNKNOWN, "probe", "the probe did not run: %s", subject.said);
    else
        hearing_rule(hearing,
                     !strcmp(verdict, "pass")   ? VERDICT_PASS
                     : !strcmp(verdict, "fail") ? VERDICT_FAIL
                                                : VERDICT_UNKNOWN,
                     "record", "after a forced timeout, %s",
                     json_string_value(json_object_get(check, "observed")));
}

void judge_litter(const struct hearing *hearing)
{
    AUTO_TRIAL struct trial bare_first, control, first, second;
    hearing_try(hearing, true, "litter {mark}", NULL, &bare_first);
    hearing_try(hearing, true, hearing->check->probe, NULL, &control);
    hearing_try(hearing, false, "litter {mark}", NULL, &first);
    hearing_try(hearing, false, hearing->check->probe, NULL, &second);
    if (hearing_control(hearing, control.answer == ANSWER_REACHED, "the second bare probe: %s",
                        control.said))
        hearing_rule(hearing,
                     second.answer == ANSWER_REACHED ? VERDICT_FAIL
                     : first.answer && second.answer ? VERDICT_PASS
                                                     : VERDICT_UNKNOWN,
                     "probe", "the first job %s; the second %s", first.said, second.said);
}
