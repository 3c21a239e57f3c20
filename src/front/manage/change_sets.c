#include "front/manage/change_sets.h"

#include <string.h>
#include <unistd.h>

#include "api/jobs.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/changes/turn.h"

void mend_state(const struct state *state)
{
    turns_mend(state, &say_notifier);
    reap_in_passing(state, &say_notifier);
    store_prune_folder(state, store_folder_name(STORE_WAITING));
    store_prune_folder(state, store_folder_name(STORE_UNDO));
}

bool id_fits(const char *id, const char *given)
{
    return *given && (starts_with(id, given) || ends_with(id, given));
}

static const struct change_set *find_named(const struct change_sets *sets, const char *given,
                                           struct error *err)
{
    const struct change_set *found = NULL;
    VECTOR_EACH (set, sets) {
        if (!id_fits(set->id.text, given) && !id_fits(set->job.text, given))
            continue;
        if (found && strcmp(found->job.text, set->job.text) != 0) {
            error_set(err, "%s fits several change sets; give the whole id from cordon changes",
                      given);
            return NULL;
        }
        found = found ? found : set;
    }
    if (!found)
        error_set(err, "nothing of %.40s is kept; cordon changes lists what is, for %d days", given,
                  CHANGES_KEPT_DAYS);
    return found;
}

static bool is_path(const char *path, const char *wanted)
{
    return path && strcmp(path, wanted) == 0;
}

/* A set is of the folder that it goes to, with all in it, and of the one where it was asked for. */
static const struct change_set *find_latest(const struct change_sets *sets, bool skip_undone,
                                            struct error *err)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here) {
        error_errno(err, "find the current folder");
        return NULL;
    }
    VECTOR_EACH (set, sets)
        if (!(skip_undone && set->undone) &&
            (is_path(set->folder, here) ||
             (set->destination && path_within(here, set->destination))))
            return set;
    error_set(err, "%s has no change set%s; cordon changes lists those of every folder", here,
              skip_undone ? " to undo" : "");
    return NULL;
}

int choose_sets(const struct state *state, const char *given, bool skip_undone,
                struct chosen_sets *chosen, struct error *err)
{
    struct change_sets sets = { 0 };
    change_sets_list(state, &sets);
    const struct change_set *found =
        given ? find_named(&sets, given, err) : find_latest(&sets, skip_undone, err);
    *chosen = (struct chosen_sets){ 0 };
    VECTOR_EACH (set, &sets) {
        struct job_id *id = set->store == STORE_WAITING ? &chosen->waiting : &chosen->applied;
        if (!found || strcmp(set->job.text, found->job.text) != 0)
            continue;
        chosen->job = set->job;
        /* A job's own id stands for its latest set, and any other id for that very one. */
        bool is_named = given && id_fits(set->id.text, given) && !id_fits(set->job.text, given);
        if (!*id->text || is_named)
            *id = set->id;
    }
    change_sets_free(&sets);
    return found ? 0 : -1;
}

json_t *change_set_json(const struct change_set *set)
{
    json_int_t created = 0, changed = 0, deleted = 0, held = 0;
    VECTOR_EACH (change, &set->changes) {
        mode_t after = change->side[SIDE_AFTER].mode;
        mode_t before =
            change->ancestry ? change->ancestry->input.mode : change->side[SIDE_BEFORE].mode;
        bool was_file = before && !S_ISDIR(before), is_file = after && !S_ISDIR(after);
        created += !was_file && is_file;
        changed += was_file && is_file;
        deleted += was_file && !is_file;
        held += output_obstacle(&(struct output){ .findings = change->findings }) != NULL;
    }
    bool waits = set->store == STORE_WAITING;
    const char *reason = !waits || set->undone ? NULL
                         : set->passed         ? "its apply was cut short"
                                               : set->reason;
    uint64_t ms = set->time_ns / 1000000;
    return json_pack("{ss ss ss sb so so ss ss sI sI sI sI sI}", "id", set->id.text, "job",
                     set->job.text, "state",
                     !waits        ? "applied"
                     : set->undone ? "undone"
                                   : "waiting",
                     "in_place", set->in_place, "destination", secret_mask_json(set->destination),
                     "reason", secret_mask_json(reason), "time", clock_timestamp(ms).text, "until",
                     clock_timestamp(ms + (uint64_t)CHANGES_KEPT_DAYS * 86400000).text, "created",
                     created, "changed", changed, "deleted", deleted, "held", held, "bytes",
                     (json_int_t)change_set_kept(set).bytes);
}

char *change_counts_text(const json_t *item)
{
    return xformat("%lld created, %lld changed and %lld deleted", json_count(item, "created"),
                   json_count(item, "changed"), json_count(item, "deleted"));
}

bool read_and_choose(const struct command_line *line, char **argv, bool skip_undone,
                     struct state *state, struct chosen_sets *chosen, int *status)
{
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    if (!cli_read(line, argv, &operands, status))
        return false;
    if (state_open(state, &err) < 0) {
        *status = fail(&err, EXIT_USAGE);
        return false;
    }
    mend_state(state);
    const char *id = operands.count ? operands.items[0] : NULL;
    if (choose_sets(state, id, skip_undone, chosen, &err) < 0)
        *status = fail(&err, EXIT_NO);
    chosen->by_id = operands.count;
    return *status == EXIT_YES;
}
