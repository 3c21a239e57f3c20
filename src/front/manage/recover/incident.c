#include <sys/stat.h>

#include "api/jobs.h"
#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/tree.h"
#include "front/manage/recover/recover.h"
#include "supervisor/record/log.h"

#define MOST_KEPT 16

json_t *act_json(const struct operator_act *act)
{
    AUTO_FREE char *by = secret_mask(act->by), *why = act->why ? secret_mask(act->why) : NULL;
    return json_pack("{ss so so}", "time", clock_timestamp(clock_wall_ms()).text, "by",
                     json_text(by), "why", json_text(why));
}

static void drop_oldest(int incidents_fd)
{
    AUTO_STRINGS struct strings ids = { 0 };
    AUTO_CLOSEDIR DIR *folder = folder_open(incidents_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (job_id_valid(entry->d_name))
            strings_add(&ids, entry->d_name);
    strings_sort(&ids);
    for (size_t i = 0; i + MOST_KEPT <= ids.count; i++)
        tree_remove(incidents_fd, ids.items[i]);
}

json_t *incident_record(const struct operator_act *act, const char *cause, struct error *err)
{
    const struct state *state = act->state;
    struct job_id id = job_id_new(clock_wall_ms());
    AUTO_CLOSE int incidents = state_folder(state, INCIDENTS_FOLDER, err);
    json_t *jobs = incidents < 0 ? NULL : jobs_list(state, err);
    if (!jobs)
        return NULL;
    json_auto_t *facts = json_pack("{ss ss ss so so so?}", "schema", "cordon.incident/1", "id",
                                   id.text, "cause", cause, "jobs", jobs, "profiles",
                                   recover_list_profiles(state), "pause", pause_read(state));
    json_object_update_new(facts, act_json(act));
    drop_oldest(incidents);
    AUTO_CLOSE int folder = mkdirat(incidents, id.text, 0700) < 0
                                ? -1
                                : openat(incidents, id.text, O_RDONLY | O_CLOEXEC);
    if (folder < 0 || json_write_file(folder, "state.json", facts) < 0) {
        error_errno(err, "record the present state");
        state_advise(state, err);
        return NULL;
    }
    AUTO_FREE char *path = xformat("%s/" INCIDENTS_FOLDER "/%s", state->path, id.text);
    return log_keep_in(state, folder, err) < 0
               ? NULL
               : json_pack("{ss so}", "id", id.text, "path", json_text(path));
}
