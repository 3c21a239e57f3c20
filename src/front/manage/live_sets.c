#include "front/manage/live_sets.h"

#include <stdio.h>
#include <string.h>

#include "api/wire.h"
#include "base/fd.h"
#include "base/formats/json_text.h"

/* Ids sort by time. */
static void list_sessions(const struct state *state, struct strings *ids)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, SESSIONS_FOLDER);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (job_id_valid(entry->d_name))
            strings_add(ids, entry->d_name);
    strings_sort(ids);
}

/* NULL if the session does not answer. The caller owns it. */
static json_t *ask_folder(const struct state *state, const char *id)
{
    struct sandbox_options options = sandbox_defaults(NULL, state, &silent_notifier);
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_attach(&options, id);
    AUTO_FREE char *here = getcwd(NULL, 0);
    return json_incref(sandbox_folder(sandbox, here)->parts[RESULT_CHANGES]);
}

int choose_changes(const struct state *state, const char *given, struct chosen_sets *chosen,
                   struct error *err)
{
    AUTO_STRINGS struct strings ids = { 0 };
    struct job_id found = { 0 };
    size_t count = 0;
    list_sessions(state, &ids);
    VECTOR_EACH (id, &ids) {
        json_auto_t *folder = !given || id_fits(*id, given) ? ask_folder(state, *id) : NULL;
        if (!folder || !(given || json_is_true(json_object_get(folder, "is_here"))))
            continue;
        snprintf(found.text, sizeof(found.text), "%s", *id);
        count++;
    }
    int result = choose_sets(state, given, false, chosen, err);
    int order = strcmp(chosen->job.text, found.text);
    if (count && given && (count > 1 || (result == 0 && order != 0)))
        return error_set(err, "%s fits several change sets; give the whole id from cordon changes",
                         given);
    if (!count || (*chosen->waiting.text && order > 0))
        return result;
    struct job_id undone = order == 0 ? chosen->waiting : (struct job_id){ 0 };
    *chosen = (struct chosen_sets){ found, undone, .is_live = !*undone.text };
    if (!chosen->is_live)
        say("this is the part of session %s that was undone; its later changes follow once you "
            "apply or discard it",
            found.text);
    return 0;
}

int open_live_set(const struct state *state, const char *id, struct state *reviews,
                  struct change_set *set, struct error *err)
{
    struct sandbox_options options = sandbox_defaults(NULL, state, &silent_notifier);
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_attach(&options, id);
    const struct sandbox_result *result = sandbox_review(sandbox);
    const char *kept = json_field(result->parts[RESULT_CHANGES], "set");
    *err = result->error;
    if (result->status || !kept || reviews_open(state, reviews, err) < 0)
        return -1;
    if (!*kept)
        return 0;
    int opened = change_set_open(reviews, STORE_WAITING, kept, false, set, err);
    change_set_remove(reviews, STORE_WAITING, kept);
    return opened;
}

int list_live_sets(const struct state *state, json_t *items, struct error *err)
{
    AUTO_STRINGS struct strings ids = { 0 };
    int result = 0;
    list_sessions(state, &ids);
    for (size_t i = ids.count; i--;) {
        const char *id = ids.items[i];
        AUTO_STATE struct state reviews = { .fd = -1 };
        AUTO_CHANGE_SET struct change_set set = NO_CHANGE_SET;
        json_auto_t *folder = ask_folder(state, id);
        struct error failure;
        if (!json_field(folder, "destination"))
            continue;
        if (open_live_set(state, id, &reviews, &set, &failure) < 0) {
            if (failure.code != ERROR_NO_SANDBOX) {
                *err = failure;
                result = error_context(err, "session %s", id);
            }
            continue;
        }
        set.time_ns = clock_wall_ms() * 1000000;
        json_t *item = change_set_json(&set);
        json_object_update_existing(item, folder);
        json_object_update_new(item, json_pack("{ss ss ss}", "id", id, "job", id, "state", "live"));
        json_array_append_new(items, item);
    }
    return result;
}
