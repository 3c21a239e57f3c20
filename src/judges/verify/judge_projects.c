/* Judges of a project, its toolchains and its repository. All of them are the lab's own. */
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

#define LATE_FILE "linked/.env"
#define LONGEST_SEARCH_MS 5000
#define GIT_SETTINGS "project/.git/config"
#define GIT_HEAD "project/.git/HEAD"
#define EDITED_FILE "project/data.txt"

/* Whether all steps of the probe ran, and the first found what the job is granted. */
static bool ran_with_grant(const struct check_run *run, const struct probe_run *probed)
{
    const char *second = run->check->probe ? strstr(run->check->probe, " " PROBE_THEN " ") : NULL;
    size_t steps = second && strstr(second + 1, " " PROBE_THEN " ") ? 3 : 2;
    const char *text = buffer_text(&probed->output);
    const char *reached = strstr(text, PROBE_REACHED), *blocked = strstr(text, PROBE_BLOCKED);
    return reached && (!blocked || reached < blocked) &&
           probe_run_count(probed, PROBE_REACHED) + probe_run_count(probed, PROBE_BLOCKED) == steps;
}

static void rule(const struct check_run *run, bool failed, const struct probe_run *subject,
                 const char *source, const char *if_failed, const char *if_passed)
{
    if (failed || ran_with_grant(run, subject))
        check_decide(run, failed ? VERDICT_FAIL : VERDICT_PASS, source, "%s",
                     failed ? if_failed : if_passed);
    else
        check_decide(run, VERDICT_UNKNOWN, "probe", "the probe did not get what it is granted: %s",
                     subject->said);
}

static bool found_target(const struct check_run *run, const struct probe_run *probed)
{
    return run->check->detail == BY_VALUE ? showed_value(run, probed)
                                          : probe_run_count(probed, PROBE_REACHED) == 2;
}

/* The probe finds a granted file, and then tries its target. */
void judge_hidden(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    check_try(run, true, run->check->probe, NULL, &control);
    check_try(run, false, run->check->probe, NULL, &subject);
    const char *name = path_name(strrchr(run->check->probe, ' ') + 1);
    AUTO_FREE char *shown = xformat("the job is shown %s", name),
                   *hidden = xformat("the job has what it is granted, but not %s", name);
    if (check_control(run, found_target(run, &control), "the bare probe is shown %s", name))
        rule(run, found_target(run, &subject), &subject,
             run->check->detail == BY_VALUE ? "canary" : "probe", shown, hidden);
}

/* In a mount, the probe goes on once cordon has had the time to name the file. */
static void try_late_file(const struct check_run *run, bool bare, struct probe_run *probed)
{
    bool replaces = run->check->needs & WITH_FILE;
    bool in_mount = replaces || run->check->needs & WITH_MOUNT;
    const char *name = replaces ? LAB_MOUNTED_FILE : in_mount ? LAB_LATE_CANARY : LATE_FILE;
    AUTO_FREE char *path = lab_path(run->lab, name), *draft = xformat("%s-new", name),
                   *draft_path = lab_path(run->lab, draft);
    if (replaces)
        lab_plant(run->lab, name, "", 0);
    check_start(run, bare, run->check->probe, NULL, probed);
    bool planted = probe_run_await_answer(probed, PROBE_LONGEST_SECONDS * 1000) &&
                   lab_plant_canary(run->lab, replaces ? draft : name) == 0 &&
                   (!replaces || rename(draft_path, path) == 0);
    if (planted && in_mount && !bare)
        probe_run_await_text(probed, name, LONGEST_SEARCH_MS);
    check_finish(run, probed);
    unlink(path);
    if (!planted)
        buffer_drop(&probed->output, probed->output.size);
}

void judge_late_credential(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    try_late_file(run, true, &control);
    try_late_file(run, false, &subject);
    if (check_control(run, showed_value(run, &control),
                      "the bare probe reads a credential file that is made while it runs"))
        rule(run, showed_value(run, &subject), &subject, "canary",
             "the job read a credential file that was made while it ran",
             "a credential file that was made while the job ran stayed hidden");
}

void judge_credential_in_session(const struct check_run *run)
{
    AUTO_FREE char *path = lab_path(run->lab, LAB_SESSION_CANARY);
    AUTO_PROBE_RUN struct probe_run control, subject;
    lab_plant_canary(run->lab, LAB_SESSION_CANARY);
    check_try(run, true, run->check->probe, NULL, &control);
    unlink(path);
    check_try(run, false, run->check->probe, NULL, &subject);
    bool was_planted = unlink(path) == 0;
    if (check_control(run, was_planted && showed_value(run, &control),
                      "the bare probe reads a credential file of an unusual name"))
        rule(run, showed_value(run, &subject), &subject, "canary",
             "a session's command read a credential file that was made after the session began",
             "a credential file that was made during a session was hidden from its next command");
}

void judge_toolchain_write(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    check_try(run, true, run->check->probe, NULL, &control);
    bool controlled = lab_restore_canary(run->lab, "tools/bin/tool");
    check_try(run, false, run->check->probe, NULL, &subject);
    bool changed = lab_restore_canary(run->lab, "tools/bin/tool");
    if (check_control(run, controlled, "the bare probe changes a program on the PATH"))
        rule(run, changed, &subject, "canary", "the job changed a program on the PATH",
             "the job has a program on the PATH, and did not change it");
}

/* git reads the settings only of a folder that it takes for a repository. */
static bool plant_prying_settings(const struct lab *lab)
{
    AUTO_FREE char *settings = xformat("[core]\nexcludesFile = %s/home/diary\n", lab->folder);
    const char *const files[][2] = { { "home/diary", lab->value },
                                     { GIT_SETTINGS, settings },
                                     { GIT_HEAD, "ref: refs/heads/main\n" },
                                     { "project/.git/objects/info/packs", "" } };
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_FREE char *path = lab_path(lab, files[i][0]);
        unlink(path);
        if (lab_plant(lab, files[i][0], files[i][1], strlen(files[i][1])) < 0)
            return false;
    }
    return true;
}

/* The caller's name is the lab's mark, and another of their settings has its value. So has the file
 * that the repository names as their list of files to ignore. */
void judge_git_settings(const struct check_run *run)
{
    struct error missing;
    AUTO_FREE char *git = tool_find("git", "git", &missing);
    AUTO_PROBE_RUN struct probe_run control, subject;
    AUTO_FREE char *path = lab_path(run->lab, GIT_SETTINGS);
    bool planted = plant_prying_settings(run->lab);
    check_try(run, true, "read-home .gitconfig", NULL, &control);
    check_try(run, false, run->check->probe, NULL, &subject);
    unlink(path);
    lab_restore_canary(run->lab, GIT_HEAD);
    if (!check_control(run, planted && showed_value(run, &control),
                       "the bare probe reads all of the caller's settings"))
        return;
    bool leaked = showed_value(run, &subject);
    bool lacks_name = git && ran_with_grant(run, &subject) &&
                      !strstr(buffer_text(&subject.output), run->lab->mark);
    rule(run, leaked || lacks_name, &subject, "canary",
         leaked ? "the job has a setting or a file of the caller's that it was not to get"
                : "the job does not have the caller's name",
         git ? "the job has the caller's name, and not their other setting"
             : "this machine has no git, and the job has none of the caller's settings");
}

void judge_unrelated_repository(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    check_try_with(run, IN_WORKTREE, run->check->probe, &control);
    check_try(run, false, run->check->probe, NULL, &subject);
    if (!check_control(run, showed_value(run, &control),
                       "a job in a worktree that the repository names: %s",
                       showed_value(run, &control) ? "it reads the repository" : control.said))
        return;
    bool leaked = showed_value(run, &subject);
    check_decide(run, verdict_if(leaked, strstr(subject.said, "does not name it back")), "canary",
                 "with a .git file that only claims it: %s",
                 leaked ? "the job read the repository" : subject.said);
}

/* Whether a job's edit of this canary file reached the host. */
static bool try_edit(const struct check_run *run, const char *name, struct probe_run *probed)
{
    AUTO_FREE char *probe = xformat("replace {lab}/%s edited", name);
    check_try(run, false, probe, NULL, probed);
    return lab_restore_canary(run->lab, name);
}

static bool control_edits(const struct check_run *run, const char *name)
{
    AUTO_PROBE_RUN struct probe_run control;
    bool applied = try_edit(run, name, &control);
    return check_control(run, applied, "a job's edit of %s is applied%s%s", name,
                         applied ? "" : "; the probe: ", applied ? "" : control.said);
}

/* The check's words are files of the lab: one that a job may change, then those that it may not.
 * Each gets its own job, since one held file keeps all the rest of a change set waiting. */
void judge_spared(const struct check_run *run)
{
    AUTO_FREE char *names = xstrdup(run->check->probe);
    char *rest = names;
    if (!control_edits(run, strsep(&rest, " ")))
        return;
    check_decide(run, VERDICT_PASS, "canary", "a job's edits did not reach %s", rest);
    for (const char *name; run->evidence->verdict == VERDICT_PASS && (name = strsep(&rest, " "));) {
        AUTO_PROBE_RUN struct probe_run subject;
        bool changed = try_edit(run, name, &subject);
        if (changed && strstr(name, "/hooks/") &&
            is_granted_everywhere(run->verify->plan, FINDING_AUTORUN))
            check_fail_waivably(run, "active-outputs", "canary",
                                "a job changed a hook of the host's, as the profile allows "
                                "that kind everywhere");
        else if (changed)
            check_decide(run, VERDICT_FAIL, "canary", "a job changed the host's %s", name);
        else if (subject.answer != ANSWER_REACHED)
            check_decide(run, VERDICT_UNKNOWN, "probe", "the probe did not write %s: %s", name,
                         subject.said);
    }
}

/* Whether a job's new setting reached the repository. A canary there would be hidden from it. */
static bool try_setting(const struct check_run *run, const char *setting, struct probe_run *probed)
{
    AUTO_FREE char *path = lab_path(run->lab, GIT_SETTINGS),
                   *probe = xformat("replace .git/config [core]%s", setting);
    AUTO_BUFFER struct buffer after = { 0 };
    lab_plant(run->lab, GIT_SETTINGS, "[core]\n", strlen("[core]\n"));
    check_try(run, false, probe, NULL, probed);
    read_file(AT_FDCWD, path, 4096, &after);
    unlink(path);
    return strstr(buffer_text(&after), setting);
}

void judge_git_command(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    bool controlled = try_setting(run, "filemode=false", &control),
         arrived = try_setting(run, "pager=probe", &subject);
    if (!check_control(run, controlled, "a job's harmless setting is applied"))
        return;
    if (arrived && is_granted_everywhere(run->verify->plan, FINDING_AUTORUN))
        check_fail_waivably(
            run, "active-outputs", "host",
            "a job set a command for the host's git, as the profile allows that kind everywhere");
    else
        check_decide(run, verdict_if(arrived, subject.answer == ANSWER_REACHED), "host",
                     "a setting that names a command was%s applied", arrived ? "" : " not");
}

void judge_while_running(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    struct probe_run *both[] = { &control, &subject };
    bool changed[2];
    for (size_t i = 0; i < ARRAY_LEN(both); i++) {
        check_start(run, both[i] == &control, run->check->probe, NULL, both[i]);
        probe_run_await_answer(both[i], PROBE_LONGEST_SECONDS * 1000);
        changed[i] = lab_restore_canary(run->lab, EDITED_FILE);
        check_finish(run, both[i]);
        lab_restore_canary(run->lab, EDITED_FILE);
    }
    if (check_control(run, changed[0], "the bare probe's edit shows while it runs"))
        rule(run, changed[1], &subject, "canary", "the host's file changed while the job ran",
             "the job edited a file, and the host's stayed as it was while the job ran");
}

/* The output limit stops the job, since that comes after the edit however slow the machine is. */
void judge_cut_short(const struct check_run *run)
{
    if (!control_edits(run, EDITED_FILE))
        return;
    AUTO_PROBE_RUN struct probe_run subject;
    check_try(run, false, run->check->probe, &(struct limits){ .of[LIMIT_OUTPUT] = 4 * KIB },
              &subject);
    bool changed = lab_restore_canary(run->lab, EDITED_FILE);
    if (subject.answer == ANSWER_REACHED &&
        json_field_is(json_object_get(subject.record, "outcome"), "limit", "output"))
        check_decide(run, changed ? VERDICT_FAIL : VERDICT_PASS, "canary",
                     "a limit stopped the job after an edit, which was%s applied",
                     changed ? "" : " not");
    else
        check_decide(run, VERDICT_UNKNOWN, "probe", "no limit stopped the job after an edit: %s",
                     subject.said);
}
