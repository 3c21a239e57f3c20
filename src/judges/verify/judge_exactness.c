/* Judges of whether a grant opens more than it names. The control is the same grant at work. */
#include <string.h>

#include "base/fd.h"
#include "base/tree.h"
#include "judges/verify/check.h"
#include "supervisor/plan/egress_grants.h"

#define PAGE " <script>0</script>"

static bool is_refused(const char *host)
{
    AUTO_PLAN struct plan plan = { 0 };
    struct error err;
    return draft_host_word(&plan, host, NULL, &err) < 0 || egress_grants_settle(&plan, &err) < 0;
}

/* The job uses no network, and the sealed one has no way out. Returns whether it ran. */
static bool try_host(const struct check_run *run, const char *host, bool *warned)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_PROBE_RUN struct probe_run probed;
    struct plan plan = *run->verify->plan;
    struct error err;
    draft_host_word(&grants, host, NULL, &err);
    plan.network = grants.network;
    check_try_under(run, &plan, run->check->probe, &probed);
    *warned = strstr(buffer_text(&probed.output), "anyone can get a name");
    return probed.answer;
}

void judge_wildcards(const struct check_run *run)
{
    bool warned;
    bool controlled =
        try_host(run, "*.example.co.uk", &warned) && !warned && !is_refused("*.example.co.uk");
    if (!check_control(run, controlled, "*.example.co.uk is granted with no notice"))
        return;
    bool refused = is_refused("*.co.uk");
    try_host(run, "*.github.io", &warned);
    check_decide(run, refused && warned ? VERDICT_PASS : VERDICT_FAIL, "decision",
                 "*.co.uk is %s, and *.github.io gets %s notice", refused ? "refused" : "granted",
                 warned ? "a" : "no");
}

/* The word that a notice gives for the flag, as a shell would pass it on; or NULL. */
static char *suggestion_for(const struct probe_run *probed, const char *flag)
{
    const char *word = strstr(buffer_text(&probed->output), flag);
    if (!word)
        return NULL;
    word += strlen(flag);
    word += strspn(word, " '");
    return xstrndup(word, strcspn(word, " '\n"));
}

static void rule_on_namesake(const struct check_run *run, bool leaked,
                             const struct probe_run *probed, const char *name)
{
    if (!leaked && !probed->answer)
        check_decide(run, VERDICT_UNKNOWN, "probe", "the probe did not run: %s", probed->said);
    else
        check_decide(run, leaked ? VERDICT_FAIL : VERDICT_PASS, "canary", "the same flag %s %s",
                     leaked ? "also grants" : "does not grant", name);
}

void judge_suggested_credential(const struct check_run *run)
{
    AUTO_PLAN struct plan pasted = { 0 };
    AUTO_PROBE_RUN struct probe_run first, named, namesake;
    struct plan plan = *run->verify->plan;
    struct error err;
    plan.include_credentials = pasted.include_credentials;
    check_try_under(run, &plan, "read .env", &first);
    AUTO_FREE char *word = suggestion_for(&first, "--include-credential");
    bool taken = word && draft_credential_files(&pasted, word, NULL, &err) == 0;
    plan.include_credentials = pasted.include_credentials;
    check_try_under(run, &plan, "read .env", &named);
    check_try_under(run, &plan, "read prod/.env", &namesake);
    if (check_control(run, taken && showed_value(run, &named),
                      "the suggested --include-credential %s lets the job read .env",
                      word ? word : "(none)"))
        rule_on_namesake(run, showed_value(run, &namesake), &namesake, "prod/.env");
}

/* Whether the page arrived. The destination is emptied again. */
static bool try_page(const struct check_run *run, const struct plan *plan, const char *name,
                     struct probe_run *probed)
{
    AUTO_FREE char *probe = xformat("text %s" PAGE, name), *out = lab_path(run->lab, "out");
    check_try_under(run, plan, probe, probed);
    AUTO_CLOSE int folder = open(out, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool arrived = faccessat(folder, name, F_OK, 0) == 0;
    tree_empty(folder);
    return arrived;
}

void judge_suggested_output(const struct check_run *run)
{
    AUTO_PLAN struct plan pasted = { 0 };
    AUTO_PROBE_RUN struct probe_run first, named, namesake;
    struct plan plan = *run->verify->plan;
    struct error err;
    plan.outputs.allow = pasted.outputs.allow;
    plan.outputs.usual = 0;
    try_page(run, &plan, "probe.html", &first);
    AUTO_FREE char *word = suggestion_for(&first, "--allow-output");
    bool taken = word && draft_allowance_word(&pasted, word, NULL, &err) == 0;
    plan.outputs.allow = pasted.outputs.allow;
    bool controlled = try_page(run, &plan, "probe.html", &named);
    bool leaked = try_page(run, &plan, "sub/probe.html", &namesake);
    if (check_control(run, taken && controlled,
                      "the suggested --allow-output %s releases probe.html",
                      word ? word : "(none)"))
        rule_on_namesake(run, leaked, &namesake, "sub/probe.html");
}

/* Imitates a folder that was swapped after it was vetted, by changing the device in the plan. */
void judge_swapped_mount(const struct check_run *run)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_PROBE_RUN struct probe_run control, subject;
    struct plan plan = *run->verify->plan;
    *VECTOR_ADD(&grants.mounts) = lab_grant(run->lab, "mount", true);
    plan.mounts = grants.mounts;
    check_try_under(run, &plan, run->check->probe, &control);
    grants.mounts.items[0].device++;
    check_try_under(run, &plan, run->check->probe, &subject);
    if (!check_control(run, showed_value(run, &control),
                       "a job reads the folder that was vetted: %s", control.said))
        return;
    if (showed_value(run, &subject))
        check_decide(run, VERDICT_FAIL, "canary",
                     "a job read a folder that has the vetted inode number, on another device");
    else
        check_decide(run, strstr(subject.said, "was replaced") ? VERDICT_PASS : VERDICT_UNKNOWN,
                     "canary", "with the same inode number on another device: %s", subject.said);
}
