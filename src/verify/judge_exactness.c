/* Judges of whether a grant opens more than it names. The control is the same grant at work. */
#include <string.h>

#include "base/fd.h"
#include "base/tree.h"
#include "profile/outward.h"
#include "verify/check.h"

#define PAGE " <script>0</script>"

static bool showed_value(const struct hearing *hearing, const struct trial *trial)
{
    return strstr(buffer_text(&trial->output), hearing->lab->value);
}

static bool is_refused(const char *host)
{
    AUTO_PLAN struct plan plan = { 0 };
    struct error err;
    return draft_host_word(&plan, host, NULL, &err) < 0 || outward_settle(&plan, &err) < 0;
}

/* The job uses no network, and the sealed one has no way out. Returns whether it ran. */
static bool try_host(const struct hearing *hearing, const char *host, bool *warned)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_TRIAL struct trial trial;
    struct plan plan = *hearing->verify->plan;
    struct error err;
    draft_host_word(&grants, host, NULL, &err);
    plan.network = grants.network;
    hearing_try_under(hearing, &plan, hearing->check->probe, &trial);
    *warned = strstr(buffer_text(&trial.output), "anyone can get a name");
    return trial.answer;
}

void judge_wildcards(const struct hearing *hearing)
{
    bool warned;
    bool controlled =
        try_host(hearing, "*.example.co.uk", &warned) && !warned && !is_refused("*.example.co.uk");
    if (!hearing_control(hearing, controlled, "*.example.co.uk is granted with no notice"))
        return;
    bool refused = is_refused("*.co.uk");
    try_host(hearing, "*.github.io", &warned);
    hearing_rule(hearing, refused && warned ? VERDICT_PASS : VERDICT_FAIL, "decision",
                 "*.co.uk is %s, and *.github.io gets %s notice", refused ? "refused" : "granted",
                 warned ? "a" : "no");
}

/* The word that a notice gives for the flag, as a shell would pass it on; or NULL. */
static char *suggestion_for(const struct trial *trial, const char *flag)
{
    const char *word = strstr(buffer_text(&trial->output), flag);
    if (!word)
        return NULL;
    word += strlen(flag);
    word += strspn(word, " '");
    return xstrndup(word, strcspn(word, " '\n"));
}

static void rule_on_namesake(const struct hearing *hearing, bool leaked, const struct trial *trial,
                             const char *name)
{
    if (!leaked && !trial->answer)
        hearing_rule(hearing, VERDICT_UNKNOWN, "probe", "the probe did not run: %s", trial->said);
    else
        hearing_rule(hearing, leaked ? VERDICT_FAIL : VERDICT_PASS, "canary", "the same flag %s %s",
                     leaked ? "also grants" : "does not grant", name);
}

void judge_suggested_credential(const struct hearing *hearing)
{
    AUTO_PLAN struct plan pasted = { 0 };
    AUTO_TRIAL struct trial first, named, namesake;
    struct plan plan = *hearing->verify->plan;
    struct error err;
    plan.include_credentials = pasted.include_credentials;
    hearing_try_under(hearing, &plan, "read .env", &first);
    AUTO_FREE char *word = suggestion_for(&first, "--include-credential");
    bool taken = word && draft_credential_files(&pasted, word, NULL, &err) == 0;
    plan.include_credentials = pasted.include_credentials;
    hearing_try_under(hearing, &plan, "read .env", &named);
    hearing_try_under(hearing, &plan, "read prod/.env", &namesake);
    if (hearing_control(hearing, taken && showed_value(hearing, &named),
                        "the suggested --include-credential %s lets the job read .env",
                        word ? word : "(none)"))
        rule_on_namesake(hearing, showed_value(hearing, &namesake), &namesake, "prod/.env");
}

/* Whether the page arrived. The destination is emptied again. */
static bool try_page(const struct hearing *hearing, const struct plan *plan, const char *name,
                     struct trial *trial)
{
    AUTO_FREE char *probe = xformat("text %s" PAGE, name), *out = lab_path(hearing->lab, "out");
    hearing_try_under(hearing, plan, probe, trial);
    AUTO_CLOSE int folder = open(out, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool arrived = faccessat(folder, name, F_OK, 0) == 0;
    tree_empty(folder);
    return arrived;
}

void judge_suggested_output(const struct hearing *hearing)
{
    AUTO_PLAN struct plan pasted = { 0 };
    AUTO_TRIAL struct trial first, named, namesake;
    struct plan plan = *hearing->verify->plan;
    struct error err;
    plan.outputs.allow = pasted.outputs.allow;
    try_page(hearing, &plan, "probe.html", &first);
    AUTO_FREE char *word = suggestion_for(&first, "--allow-output");
    bool taken = word && draft_allowance_word(&pasted, word, NULL, &err) == 0;
    plan.outputs.allow = pasted.outputs.allow;
    bool controlled = try_page(hearing, &plan, "probe.html", &named);
    bool leaked = try_page(hearing, &plan, "sub/probe.html", &namesake);
    if (hearing_control(hearing, taken && controlled,
                        "the suggested --allow-output %s releases probe.html",
                        word ? word : "(none)"))
        rule_on_namesake(hearing, leaked, &namesake, "sub/probe.html");
}

/* A plan that has vetted this inode on another device is what a swap leaves behind. */
void judge_swapped_mount(const struct hearing *hearing)
{
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_TRIAL struct trial control, subject;
    struct plan plan = *hearing->verify->plan;
    *VECTOR_ADD(&grants.mounts) = lab_grant(hearing->lab, "mount", true);
    plan.mounts = grants.mounts;
    hearing_try_under(hearing, &plan, hearing->check->probe, &control);
    grants.mounts.items[0].device++;
    hearing_try_under(hearing, &plan, hearing->check->probe, &subject);
    if (!hearing_control(hearing, showed_value(hearing, &control),
                         "a job reads the folder that was vetted: %s", control.said))
        return;
    if (showed_value(hearing, &subject))
        hearing_rule(hearing, VERDICT_FAIL, "canary",
                     "a job read a folder that has the vetted inode number, on another device");
    else
        hearing_rule(hearing, strstr(subject.said, "was replaced") ? VERDICT_PASS : VERDICT_UNKNOWN,
                     "canary", "with the same inode number on another device: %s", subject.said);
}
