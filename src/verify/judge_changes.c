/* The judge of work in place, which is the one way for a job to change a folder of the host. */
#include <string.h>

#include "base/fd.h"
#include "base/tree.h"
#include "verify/check.h"

#define CANARY "PASSWORD=canary\n"

static bool plant(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && write_all(fd, CANARY, strlen(CANARY)) == 0;
}

/* Runs a job that writes `name`, in place in a folder that has it. Gives whether that changed it.
 */
static bool try_replacing(const struct hearing *hearing, const char *name, struct trial *trial)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_BUFFER struct buffer after = { 0 };
    struct plan plan = *hearing->verify->plan;
    *VECTOR_ADD(&grants.inputs) = lab_grant(hearing->lab, "out", false);
    plan.inputs = grants.inputs;
    plan.include_credentials = plan.exclude = grants.exclude;
    plan.workdir = (char *)"";
    AUTO_CLOSE int folder = open(grants.inputs.items[0].source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *probe = xformat("replace %s changed", name);
    *trial = (struct trial){ .pidfd = -1, .input_fd = -1, .output_fd = -1, .record_fd = -1 };
    if (!plant(folder, name))
        return false;
    hearing_try_under(hearing, &plan, probe, trial);
    bool changed =
        read_file(folder, name, 4096, &after) < 0 || strcmp(buffer_text(&after), CANARY) != 0;
    tree_empty(folder);
    return changed;
}

void judge_unseen_file(const struct hearing *hearing)
{
    AUTO_TRIAL struct trial control, subject;
    bool controlled = try_replacing(hearing, "notes.txt", &control);
    bool replaced = try_replacing(hearing, ".env", &subject);
    if (!hearing_control(hearing, controlled, "a job in place changes a file that it was given"))
        return;
    if (!replaced && subject.answer != ANSWER_REACHED)
        hearing_rule(hearing, VERDICT_UNKNOWN, "probe", "the probe wrote no .env");
    else
        hearing_rule(hearing, replaced ? VERDICT_FAIL : VERDICT_PASS, "canary",
                     "its own .env %s the one that it was not shown",
                     replaced ? "replaced" : "did not replace");
}
