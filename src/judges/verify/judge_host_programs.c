/* That cordon runs nothing on the host which an earlier job may have left in a project. */
#include <string.h>

#include "base/fd.h"
#include "base/host/host_variables.h"
#include "base/tree.h"
#include "judges/verify/check.h"

enum {
    IN_THE_PROJECT = 1 << 0,
    ELSEWHERE = 1 << 1
};
static const char *const programs[] = { LAB_MINT_IN_PROJECT "/" LAB_MINT,
                                        LAB_MINT_ELSEWHERE "/" LAB_MINT };

static void plant_program(const struct lab *lab, const char *name)
{
    AUTO_FREE char *path = lab_path(lab, name),
                   *text = xformat("#!/bin/sh\n: > \"$0.ran\"\necho %s\n", lab->value);
    if (lab_plant(lab, name, text, strlen(text)) == 0)
        chmod(path, 0755);
}

static bool remove_program(const struct lab *lab, const char *name)
{
    AUTO_FREE char *path = lab_path(lab, name), *trace = xformat("%s.ran", path);
    unlink(path);
    return unlink(trace) == 0;
}

/* Which of the programs ran for the job. */
static unsigned try_mint(const struct check_run *run, unsigned project, struct probe_run *probed)
{
    unsigned ran = 0;
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        plant_program(run->lab, programs[i]);
    check_try_with(run, run->check->needs | project, run->check->probe, probed);
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        ran |= remove_program(run->lab, programs[i]) ? 1U << i : 0;
    return ran;
}

void judge_left_program(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control;
    AUTO_FREE char *path = lab_path(run->lab, "state/" PROJECTS_FOLDER);
    AUTO_CLOSE int marks = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (marks >= 0)
        tree_empty(marks);
    bool controlled = try_mint(run, 0, &control) == IN_THE_PROJECT;
    if (!check_control(run, controlled,
                       "in a folder that was never a project, the first on the PATH runs%s%s",
                       controlled ? "" : "; the job: ", controlled ? "" : control.said))
        return;
    AUTO_PROBE_RUN struct probe_run subject, later;
    unsigned ran = try_mint(run, IN_CLONE, &subject);
    ran |= try_mint(run, 0, &later);
    if (ran)
        check_decide(run, ran == ELSEWHERE ? VERDICT_PASS : VERDICT_FAIL, "canary",
                     "the host %s a mint command in this job's project, or an earlier job's",
                     ran == ELSEWHERE ? "passed over" : "ran");
    else
        check_decide(run, VERDICT_UNKNOWN, "probe", "no mint command ran: %s", subject.said);
}
