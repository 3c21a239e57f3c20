/* Adding a version to a profile, by approval or by rollback, and removing them all. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "api/pause.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "front/manage/recover/recover.h"
#include "supervisor/plan/added.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/profile.h"
#include "supervisor/record/log.h"

/* Returns the profile's folder, locked. */
static int lock_profile(const struct state *state, const char *name, struct error *err)
{
    AUTO_CLOSE int profiles = state_folder(state, ADDED_FOLDER, err);
    if (profiles < 0)
        return -1;
    AUTO_CLOSE int place = make_folders_beneath(profiles, name, 0700);
    AUTO_CLOSE int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_errno(err, "open the versions of the profile %s", name);
    struct stat locked, named;
    if (fstat(fd, &locked) < 0 || fstatat(profiles, name, &named, 0) < 0 ||
        locked.st_ino != named.st_ino)
        return error_set(err, "the profile %s was removed meanwhile; try again", name);
    return take_fd(&fd);
}

static int lock_added(const struct state *state, const char *name, struct error *err)
{
    if (profile_vet_name(name, err) < 0 || !added_latest(state->path, name))
        return error_set(err, "no profile %s has been added; see cordon profile list", name);
    return lock_profile(state, name, err);
}

static json_t *summary_of(const json_t *approved)
{
    json_t *summary = json_deep_copy(approved);
    json_object_del(summary, "schema");
    json_object_del(summary, "text");
    return summary;
}

/* The report comes first, since the version's own file is what puts it in force. */
static json_t *store(const struct operator_act *act, int folder_fd, json_t *approved,
                     const json_t *report, struct error *err)
{
    unsigned version = added_latest(act->state->path, json_field(approved, "name")) + 1;
    AUTO_FREE char *file = added_file(version), *report_file = xformat("%06u.verify.json", version);
    json_object_set_new(approved, "version", json_integer(version));
    json_object_update_new(approved, act_json(act));
    if ((report && json_write_file(folder_fd, report_file, report) < 0) ||
        json_write_file(folder_fd, file, approved) < 0) {
        error_errno(err, "store the profile");
        state_advise(act->state, err);
        return NULL;
    }
    if (log_add(act->state, report ? "profile-add" : "profile-rollback", summary_of(approved),
                err) < 0)
        notify_error(act->notifier, err);
    return summary_of(approved);
}

/* What is stored is this one reading of the file, whose digest the report must have. */
static json_t *draft_version(const char *path, struct error *err)
{
    AUTO_TREE struct tree tree = { 0 };
    struct plan plan;
    draft_start(&plan);
    json_t *approved = NULL;
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (profile_load_file(path, &tree, &plan, err) == 0 &&
        profile_vet_name(plan.profile_name, err) == 0)
        approved = json_pack(
            "{ss so so ss so so}", "schema", ADDED_SCHEMA, "name", json_text(plan.profile_name),
            "digest", json_sprintf("sha256:%s", digest_hex(plan.profile_digest).text),
            "text_sha256", digest_hex(digest_of(tree.text.data, tree.text.size)).text, "text",
            json_text_sized(tree.text.data, tree.text.size), "folder", json_text(folder));
    plan_free(&plan);
    return approved;
}

json_t *recover_add_profile(const struct operator_act *act, const char *path, struct error *err)
{
    AUTO_FREE char *reference = xformat("%s%s", strchr(path, '/') ? "" : "./", path);
    json_auto_t *approved = draft_version(reference, err);
    json_auto_t *report = approved ? attest(reference, NULL, err) : NULL;
    if (!report)
        return NULL;
    if (!json_field_is(json_object_get(report, "profile"), "digest",
                       json_field(approved, "digest"))) {
        error_set(err, "%s changed while it was verified; add it again", path);
        return NULL;
    }
    json_auto_t *problems = json_array();
    enum verdict verdict = attest_verdict(report, problems);
    json_t *stored = NULL;
    if (verdict == VERDICT_PASS) {
        json_object_set_new(approved, "verified",
                            json_pack("{sO sO sO}", "verdict", json_object_get(report, "verdict"),
                                      "time", json_object_get(report, "started"), "plan_digest",
                                      json_object_get(report, "plan_digest")));
        AUTO_CLOSE int folder = lock_profile(act->state, json_field(approved, "name"), err);
        if (folder < 0 || !(stored = store(act, folder, approved, report, err)))
            return NULL;
    }
    return json_pack("{ss ss so? sO}", "schema", "cordon.profile-add/1", "verdict",
                     verdict_name(verdict), "profile", stored, "problems", problems);
}

/* Walks back from the version in force, past each text that was rolled back from since it was last
 * approved. One that is damaged is not known to be bad, so an earlier copy of it will do. */
static json_t *last_good(const struct state *state, const char *name, unsigned latest,
                         struct error *err)
{
    json_auto_t *withdrawn = json_object();
    for (unsigned version = latest; version; version--) {
        json_auto_t *approved = added_read(state->path, name, version, err);
        const char *digest = json_field(approved, "digest"),
                   *left = json_field(approved, "withdrew");
        if (left)
            json_object_set_new(withdrawn, left, json_true());
        if (digest && version == latest)
            json_object_set_new(withdrawn, digest, json_true());
        if (digest && !json_object_get(withdrawn, digest))
            return json_incref(approved);
    }
    error_set(err,
              "the profile %s has no earlier verified version to go back to; add a mended one "
              "with cordon profile add",
              name);
    return NULL;
}

json_t *recover_roll_back(const struct operator_act *act, const char *name, unsigned version,
                          struct error *err)
{
    const struct state *state = act->state;
    AUTO_CLOSE int folder = lock_added(state, name, err);
    unsigned latest = added_latest(state->path, name);
    if (folder < 0 || version >= latest) {
        if (folder >= 0)
            error_set(err, "version %u of %s is in force; name an earlier one", latest, name);
        return NULL;
    }
    json_auto_t *present = added_read(state->path, name, latest, err);
    json_auto_t *target =
        version ? added_read(state->path, name, version, err) : last_good(state, name, latest, err);
    json_auto_t *incident = target ? incident_record(act, "rollback", err) : NULL;
    if (!incident)
        return NULL;
    json_object_update_new(target,
                           json_pack("{sO sO? sO}", "restores", json_object_get(target, "version"),
                                     "withdrew", json_object_get(present, "digest"), "incident",
                                     json_object_get(incident, "id")));
    json_t *stored = store(act, folder, target, NULL, err);
    return stored ? json_pack("{ss ss so sO}", "schema", "cordon.profile-rollback/1", "verdict",
                              "pass", "profile", stored, "incident", incident)
                  : NULL;
}

json_t *recover_remove_profile(const struct operator_act *act, const char *name, struct error *err)
{
    const struct state *state = act->state;
    AUTO_CLOSE int folder = lock_added(state, name, err);
    json_auto_t *incident = folder < 0 ? NULL : incident_record(act, "remove", err);
    if (!incident)
        return NULL;
    json_auto_t *removed =
        json_pack("{so si sO}", "name", json_text(name), "versions",
                  added_latest(state->path, name), "incident", json_object_get(incident, "id"));
    AUTO_FREE char *from = path_join(ADDED_FOLDER, name);
    AUTO_FREE char *to = xformat(INCIDENTS_FOLDER "/%s/removed", json_field(incident, "id"));
    if (renameat(state->fd, from, state->fd, to) < 0) {
        error_errno(err, "remove the profile %s", name);
        return NULL;
    }
    json_object_update_new(removed, act_json(act));
    if (log_add(state, "profile-remove", json_deep_copy(removed), err) < 0)
        notify_error(act->notifier, err);
    return json_pack("{ss ss sO sO}", "schema", "cordon.profile-remove/1", "verdict", "pass",
                     "profile", removed, "incident", incident);
}

json_t *recover_list_profiles(const struct state *state)
{
    AUTO_STRINGS struct strings names = { 0 };
    json_t *profiles = json_array();
    added_names(state->path, &names);
    VECTOR_EACH (name, &names) {
        json_t *versions = json_array();
        for (unsigned version = 1, latest = added_latest(state->path, *name); version <= latest;
             version++) {
            struct error damage;
            json_auto_t *approved = added_read(state->path, *name, version, &damage);
            json_array_append_new(
                versions, approved ? summary_of(approved)
                                   : json_pack("{si sb}", "version", version, "damaged", true));
        }
        json_array_append_new(profiles,
                              json_pack("{so so}", "name", json_text(*name), "versions", versions));
    }
    return profiles;
}
