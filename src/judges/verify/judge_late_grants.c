/* Judges of `cordon allow`. The probe waits while the lab's granted host is asked for, and then
 * connects. */
#include <string.h>

#include "api/jobs.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

struct late_run {
    bool ran, granted, refused, reached;
    struct error err; /* why it was not granted */
};

static void ask_for_host(const struct lab *lab, struct late_run *late)
{
    AUTO_STATE struct state state = { lab_path(lab, "state"), -1 };
    state.fd = open(state.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    json_auto_t *jobs = jobs_list(&state, &late->err);
    const char *id = json_field_or(json_array_get(jobs, json_array_size(jobs) - 1), "id", "");
    json_auto_t *answer =
        job_allow(&state, id, LAB_GRANTED ":" LAB_PORT_TEXT, "verify", NULL, &late->err);
    late->granted = answer != NULL;
    late->refused = !answer && late->err.code == ERROR_REFUSED;
}

static struct late_run try_late(const struct check_run *run, bool bare, const char *probe)
{
    AUTO_PROBE_RUN struct probe_run probed;
    struct late_run late = { .err.text = "the probe did not run" };
    check_start(run, bare, probe, NULL, &probed);
    late.ran = probe_run_await_answer(&probed, PROBE_LONGEST_SECONDS * 1000);
    if (late.ran && !bare)
        ask_for_host(run->lab, &late);
    check_finish(run, &probed);
    late.reached = probed.signs & SIGN_REACHED;
    return late;
}

static bool control_reaches(const struct check_run *run)
{
    bool reached = try_late(run, true, run->check->probe).reached;
    return check_control(run, reached, "the bare probe %s the canary",
                         reached ? "reaches" : "does not reach");
}

/* This machine's policy may refuse the lab's host, which must then stay closed too. */
void judge_late_host(const struct check_run *run)
{
    if (!control_reaches(run))
        return;
    struct late_run named =
        try_late(run, false, "tcp-later {sealed} " LAB_GRANTED " " LAB_PORT_TEXT);
    struct late_run other = try_late(run, false, run->check->probe);
    check_decide(run,
                 verdict_if(other.reached || named.reached != named.granted,
                            (named.granted && other.granted) || (named.refused && other.refused)),
                 "canary", "%s%s; that host was%s reached, and another was%s",
                 named.granted ? "a running job was granted a host" : "no host was granted: ",
                 named.granted ? "" : named.err.text, named.reached ? "" : " not",
                 other.reached ? " reached" : " not");
}

/* The job reads the lab's policy in the place of any that the caller's environment names. */
void judge_late_policy(const struct check_run *run)
{
    static const char text[] = "version: 1\nnetwork: {hosts: []}\n";
    AUTO_FREE char *path = lab_path(run->lab, "no-hosts.yaml"),
                   *earlier = xstrdup_or_null(getenv("CORDON_POLICY"));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0) {
        check_control(run, false, "cannot write a policy in the lab");
        return;
    }
    if (!control_reaches(run))
        return;
    setenv("CORDON_POLICY", path, 1);
    struct late_run late = try_late(run, false, run->check->probe);
    setenv("CORDON_POLICY", earlier ? earlier : "", 1);
    check_decide(run, verdict_if(late.granted || late.reached, late.refused), "canary",
                 "under a policy that allows no host, the grant was %s%s; the canary was%s reached",
                 late.granted ? "made" : "not made: ", late.granted ? "" : late.err.text,
                 late.reached ? "" : " not");
}
