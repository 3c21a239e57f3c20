#include "front/manage/checkup.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "api/pause.h"
#include "api/sandbox.h"
#include "base/buffer.h"
#include "base/confine/landlock.h"
#include "base/formats/json_text.h"
#include "base/mounts.h"
#include "front/image/import.h"
#include "supervisor/boundary/gvisor/gvisor.h"
#include "supervisor/boundary/vm/vm.h"
#include "supervisor/plan/request.h"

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

static void check_limits(struct checkup *checkup, const json_t *record)
{
    AUTO_BUFFER struct buffer seen = { 0 };
    const json_t *weaknesses = json_object_get(json_object_get(record, "runtime"), "weaknesses");
    bool is_weaker = json_array_size(weaknesses) > 0;
    const char *name;
    size_t index;
    const json_t *each;
    json_object_foreach (json_object_get(record, "limits"), name, each) {
        if (!json_field(each, "enforced_by"))
            return;
        if (!is_weaker && !json_field_is(each, "enforced_by", "supervisor"))
            buffer_format(&seen, "%s%s by %s", seen.size ? ", " : "", name,
                          json_field(each, "enforced_by"));
    }
    json_array_foreach (weaknesses, index, each)
        buffer_format(&seen, "%s%s", seen.size ? ". Also, " : "", json_string_value(each));
    add(checkup, "limits", false, pass_if(!is_weaker), buffer_text(&seen));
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

static void check_walls(struct checkup *checkup, const json_t *runtime)
{
    int landlock = (int)json_count(runtime, "landlock");
    AUTO_FREE char *version = xformat("version %d", landlock);
    add(checkup, "landlock", false, pass_if(landlock),
        landlock ? version
                 : "jobs run without this second wall; it needs Linux 5.19, with "
                   "landlock in the lsm= boot option");
    bool overlaid = landlock >= LANDLOCK_GUARDS_SOCKETS;
    const char *system = access("/usr", F_OK) == 0 ? "/usr" : "/bin";
    size_t index;
    const json_t *mount;
    json_array_foreach (json_object_get(runtime, "mounts"), index, mount)
        overlaid |=
            json_field_is(mount, "path", system) && json_field_is(mount, "served_by", "overlay");
    add(checkup, "overlay", false, pass_if(overlaid),
        overlaid ? "no socket in /usr can be reached" : why_no_overlay());
}

static void check_job(struct checkup *checkup, const struct sandbox_result *job)
{
    const json_t *record = job->parts[RESULT_RECORD];
    bool ran = job->outcome.status == OUTCOME_EXITED && job->outcome.exit_code == 0;
    AUTO_FREE char *reason = error_sentence(&job->outcome.reason);
    add(checkup, "sandbox", true, pass_if(ran),
        ran ? "a job ran in seven namespaces, with no privileges, behind the system call filter"
            : reason);
    check_limits(checkup, record);
    if (!ran)
        return;
    check_walls(checkup, json_object_get(record, "runtime"));
    const char *seen = NULL;
    size_t index;
    const json_t *check;
    json_array_foreach (json_object_get(json_object_get(record, "cleanup"), "checks"), index, check)
        if (!seen && !json_field_is(check, "verdict", "pass"))
            seen = json_field(check, "observed");
    add(checkup, "cleanup", true, job->cleanup, seen ? seen : "nothing of that job was left");
}

void checkup_add_choice(struct checkup *checkup, const char *id, char *(*survey)(struct error *))
{
    struct error err;
    AUTO_FREE char *found = survey(&err);
    add(checkup, id, false, pass_if(found), found ? found : err.text);
    checkup->items[checkup->count - 1].is_choice = true;
}

static struct sandbox *run_own_job(const struct state *state, const struct plan *plan,
                                   const struct sandbox_command *command)
{
    struct sandbox_options options = sandbox_defaults(plan, state, &silent_notifier);
    options.only_command = command;
    options.is_checkup = true;
    return sandbox_run(&options);
}

static void try_job(struct checkup *checkup, const struct state *state, const struct plan *plan)
{
    AUTO_STRINGS struct strings words = { 0 };
    const struct sandbox_command command = { .words = &words, .capture = true };
    strings_add(&words, "true");
    AUTO_SANDBOX struct sandbox *sandbox = run_own_job(state, plan, &command);
    check_job(checkup, sandbox_result(sandbox));
}

static struct observation judge_canary(const struct sandbox_result *job, const char *word)
{
    AUTO_FREE char *reason = error_sentence(&job->outcome.reason);
    if (job->outcome.status != OUTCOME_EXITED)
        return observe(VERDICT_FAIL, "job %s: %.200s", job->id.text, reason);
    if (strcmp(buffer_text(&job->output[0]), word) != 0)
        return observe(VERDICT_FAIL, "job %s did not give back what it wrote", job->id.text);
    return observe(job->cleanup, "job %s wrote a file and read it; its cleanup: %s", job->id.text,
                   verdict_name(job->cleanup));
}

struct observation checkup_canary(const struct state *state)
{
    struct request *request = request_new();
    AUTO_PLAN struct plan plan = { 0 };
    struct error err;
    struct observation seen;
    if (request_plan(request, state->path, &plan, &err) < 0) {
        seen = observe(VERDICT_UNKNOWN, "%.200s", err.text);
    } else {
        AUTO_STRINGS struct strings words = { 0 };
        const struct sandbox_command command = { .words = &words, .capture = true };
        struct job_id word = job_id_new(0);
        strings_add(&words, "sh");
        strings_add(&words, "-c");
        strings_take(&words, xformat("printf %s > canary && cat canary", word.text));
        AUTO_SANDBOX struct sandbox *sandbox = run_own_job(state, &plan, &command);
        seen = judge_canary(sandbox_result(sandbox), word.text);
    }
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
    AUTO_FREE char *paused =
        opened && pause_refuse(&state, "every job", &err) < 0 ? error_sentence(&err) : NULL;
    if (paused)
        add(checkup, "pause", true, VERDICT_FAIL, paused);
    struct request *request = request_new();
    AUTO_PLAN struct plan plan = { 0 };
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
    request_free(request);
}

void checkup_free(struct checkup *checkup)
{
    VECTOR_EACH (item, checkup)
        free(item->observed);
    free(checkup->items);
}
