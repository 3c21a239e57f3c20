#include "job/checkup.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/buffer.h"
#include "base/mounts.h"
#include "boundary/gvisor/gvisor.h"
#include "boundary/vm/vm.h"
#include "confine/landlock.h"
#include "image/import.h"
#include "job/steps.h"
#include "profile/request.h"
#include "record/pause.h"

static void add(struct checkup *checkup, const char *id, bool required, enum verdict verdict,
                const char *observed)
{
    *VECTOR_ADD(checkup) = (struct checkup_item){ id, required, verdict, xstrdup(observed) };
}

static enum verdict pass_if(bool condition)
{
    return condition ? VERDICT_PASS : VERDICT_FAIL;
}

static void check_kernel(struct checkup *checkup)
{
    struct utsname system = { 0 };
    uname(&system);
    char *rest;
    long major = strtol(system.release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    bool recent = major > 5 || (major == 5 && minor >= 15);
    AUTO_FREE char *seen =
        xformat("Linux %s%s", system.release, recent ? "" : "; cordon needs 5.15 or later");
    add(checkup, "kernel", true, pass_if(recent), seen);
}

static void check_limits(struct checkup *checkup, const struct boundary_facts *facts)
{
    AUTO_BUFFER struct buffer seen = { 0 };
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        if (facts->enforced_by[limit] && !facts->weaknesses.count)
            buffer_format(&seen, "%s%s by %s", seen.size ? ", " : "", limit_kinds[limit].key,
                          facts->enforced_by[limit]);
    VECTOR_EACH (weakness, &facts->weaknesses)
        buffer_format(&seen, "%s%s", seen.size ? ". Also, " : "", *weakness);
    add(checkup, "limits", false, pass_if(!facts->weaknesses.count), buffer_text(&seen));
}

static const char *why_no_overlay(void)
{
    struct error unused;
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    if (mount_table_read(&mounts, &unused) == 0 && mount_table_has_below(&mounts, "/usr"))
        return "no overlay can cover /usr, as something is mounted beneath it; keep sockets and "
               "FIFOs out of it, or use --image";
    return "no overlay can cover /usr, so keep sockets and FIFOs out of it; as root, try: "
           "modprobe overlay";
}

static void check_walls(struct checkup *checkup, const struct boundary_facts *facts)
{
    AUTO_FREE char *version = xformat("version %d", facts->landlock_version);
    add(checkup, "landlock", false, pass_if(facts->landlock_version),
        facts->landlock_version ? version
                                : "jobs run without this second wall; it needs Linux 5.19, with "
                                  "landlock in the lsm= boot option");
    bool overlaid = facts->landlock_version >= LANDLOCK_GUARDS_SOCKETS;
    const char *system = access("/usr", F_OK) == 0 ? "/usr" : "/bin";
    VECTOR_EACH (mount, &facts->mounts)
        overlaid |= strcmp(mount->path, system) == 0 && strcmp(mount->served_by, "overlay") == 0;
    add(checkup, "overlay", false, pass_if(overlaid),
        overlaid ? "no socket in /usr can be reached" : why_no_overlay());
}

static void check_job(struct checkup *checkup, const struct job *job)
{
    bool ran = job->outcome.status == OUTCOME_EXITED && job->outcome.exit_code == 0;
    add(checkup, "sandbox", true, pass_if(ran),
        ran ? "a job ran in seven namespaces, with no privileges, behind the system call filter"
            : job->outcome.reason.text);
    if (job->boundary)
        check_limits(checkup, &job->boundary->facts);
    if (!ran || !job->boundary)
        return;
    check_walls(checkup, &job->boundary->facts);
    const char *seen = "nothing of that job was left";
    for (int i = CLEANUP_CHECK_COUNT - 1; i >= 0; i--)
        if (job->cleanup.checks[i].verdict != VERDICT_PASS)
            seen = job->cleanup.checks[i].seen;
    add(checkup, "cleanup", true, cleanup_verdict(&job->cleanup), seen);
}

void checkup_add_choice(struct checkup *checkup, const char *id, char *(*survey)(struct error *))
{
    struct error err;
    AUTO_FREE char *found = survey(&err);
    add(checkup, id, false, pass_if(found), found ? found : err.text);
    checkup->items[checkup->count - 1].is_choice = true;
}

static void ignore(void *context, const char *text)
{
    (void)context;
    (void)text;
}

/* `job` refers to `command`. */
static void run_own_job(const struct state *state, const struct plan *plan,
                        const struct strings *command, struct job *job)
{
    static const struct notifier nobody = { .receive = ignore };
    struct job_order order = {
        .plan = plan,
        .command = command,
        .is_checkup = true,
        .record_fd = -1,
        .console = { .input_fd = -1, .capture = true, .log_fd = -1 },
        .signal_fd = -1,
        .state = state,
        .notifier = &nobody,
    };
    job_run(&order, job);
}

static void try_job(struct checkup *checkup, const struct state *state, const struct plan *plan)
{
    AUTO_STRINGS struct strings command = { 0 };
    strings_add(&command, "true");
    struct job job;
    run_own_job(state, plan, &command, &job);
    check_job(checkup, &job);
    job_free(&job);
}

static struct observation judge_canary(const struct job *job, const char *word)
{
    if (job->outcome.status != OUTCOME_EXITED)
        return observe(VERDICT_FAIL, "job %s: %.200s", job->id.text, job->outcome.reason.text);
    if (strcmp(buffer_text(&job->console.streams[0].captured), word) != 0)
        return observe(VERDICT_FAIL, "job %s did not give back what it wrote", job->id.text);
    enum verdict gone = cleanup_verdict(&job->cleanup);
    return observe(gone, "job %s wrote a file and read it; its cleanup: %s", job->id.text,
                   verdict_name(gone));
}

struct observation checkup_canary(const struct state *state)
{
    struct request *request = request_new();
    struct plan plan = { 0 };
    struct error err;
    struct observation seen;
    if (request_plan(request, state->path, &plan, &err) < 0) {
        seen = observe(VERDICT_UNKNOWN, "%.200s", err.text);
    } else {
        AUTO_STRINGS struct strings command = { 0 };
        struct job_id word = job_id_new(0);
        struct job job;
        strings_add(&command, "sh");
        strings_add(&command, "-c");
        strings_take(&command, xformat("printf %s > canary && cat canary", word.text));
        run_own_job(state, &plan, &command, &job);
        seen = judge_canary(&job, word.text);
        job_free(&job);
    }
    plan_free(&plan);
    request_free(request);
    return seen;
}

void checkup_run(struct checkup *checkup)
{
    struct error err;
    AUTO_STATE struct state state;
    check_kernel(checkup);
    bool opened = state_open(&state, &err) == 0;
    add(checkup, "state", true, pass_if(opened), opened ? state.path : err.text);
    if (opened && pause_refuse(&state, "every job", &err) < 0)
        add(checkup, "pause", true, VERDICT_FAIL, err.text);
    struct request *request = request_new();
    struct plan plan = { 0 };
    bool planned = request_plan(request, state.path ? state.path : "", &plan, &err) == 0;
    add(checkup, "policy", true, pass_if(planned),
        planned ? "the default profile is within the host policy, if there is one" : err.text);
    if (opened && planned)
        try_job(checkup, &state, &plan);
    else
        add(checkup, "sandbox", true, VERDICT_UNKNOWN, "no job could be tried");
    checkup_add_choice(checkup, "gvisor", gvisor_survey);
    checkup_add_choice(checkup, "vm", vm_survey);
    checkup_add_choice(checkup, "pull", image_find_skopeo);
    plan_free(&plan);
    request_free(request);
}

void checkup_free(struct checkup *checkup)
{
    VECTOR_EACH (item, checkup)
        free(item->observed);
    free(checkup->items);
}
