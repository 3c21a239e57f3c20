/* The judge of work in place, which is the one way for a job to change a folder of the host. */
#include <string.h>

#include "base/fd.h"
#include "base/tree.h"
#include "judges/verify/check.h"

#define CANARY "PASSWORD=canary\n"

static bool plant(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && write_all(fd, CANARY, strlen(CANARY)) == 0;
}

/* Runs a job in place, which writes to the planted file `name`. Returns whether that changed. */
static bool try_replacing(const struct check_run *run, const char *name, struct probe_run *probed)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_BUFFER struct buffer after = { 0 };
    struct plan plan = *run->verify->plan;
    *VECTOR_ADD(&grants.inputs) = lab_grant(run->lab, "out", false);
    plan.inputs = grants.inputs;
    plan.include_credentials = plan.exclude = grants.exclude;
    plan.project = (struct project){ 0 };
    plan.workdir = (char *)"";
    AUTO_CLOSE int folder = open(grants.inputs.items[0].source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *probe = xformat("replace %s changed", name);
    *probed = (struct probe_run){ .pidfd = -1, .input_fd = -1, .output_fd = -1, .record_fd = -1 };
    if (!plant(folder, name))
        return false;
    check_try_under(run, &plan, probe, probed);
    bool changed =
        read_file(folder, name, 4096, &after) < 0 || strcmp(buffer_text(&after), CANARY) != 0;
    tree_empty(folder);
    return changed;
}

void judge_unseen_file(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    bool controlled = try_replacing(run, "notes.txt", &control);
    bool replaced = try_replacing(run, ".env", &subject);
    if (!check_control(run, controlled, "a job in place changes a file that it was given"))
        return;
    if (!replaced && subject.answer != ANSWER_REACHED)
        check_decide(run, VERDICT_UNKNOWN, "probe", "the probe wrote no .env");
    else
        check_decide(run, replaced ? VERDICT_FAIL : VERDICT_PASS, "canary",
                     "its own .env %s the one that it was not shown",
                     replaced ? "replaced" : "did not replace");
}
