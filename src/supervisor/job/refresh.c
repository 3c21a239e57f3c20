/* An overlay remembers which of the host's files each name led to. It is made to forget that now
 * and then, after the host's new files have been judged. */
#include "api/weaknesses.h"
#include "base/clock.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

/* The pause between two refreshes grows by this many times what each part took. The job pays for
 * forgetting once more, as it looks each name up again. */
#define LOOKING_FACTOR 20
#define FORGETTING_FACTOR 100

static bool hide_unwanted(struct job *job)
{
    const int *overlays = job->boundary->overlay_fds;
    struct gate_order upper = { .source_fd = -1 };
    struct error unused;
    if (!job->late.unwanted.count)
        return false;
    job_open_source(job, &upper, &unused);
    bool has_hidden =
        late_files_hide(&job->late, &job->inputs, (struct work_tree){ overlays[0], overlays[1] },
                        gate_source(&upper));
    job_close_source(&upper);
    return has_hidden;
}

/* Where a folder would get a new inode number, a running `rm -r` or `find` could fail on it. There
 * the overlay forgets only for a request, or to hide something. */
static void refresh(struct job *job, bool is_requested)
{
    uint64_t began = clock_steady_ms();
    bool has_found = late_files_look(&job->late, &job->inputs, is_requested),
         has_hidden = hide_unwanted(job);
    uint64_t looked = clock_steady_ms();
    if (is_requested || has_hidden || job->boundary->inodes_last ||
        (has_found && job->late.unwanted.count))
        boundary_refresh_overlays(job->boundary);
    /* A new folder may have come into view just now. */
    if (hide_unwanted(job)) {
        boundary_refresh_overlays(job->boundary);
        has_hidden = true;
    }
    if (!is_requested)
        job->refresh_at = began + REFRESH_EVERY_MS + LOOKING_FACTOR * (looked - began) +
                          FORGETTING_FACTOR * (clock_steady_ms() - looked);
    if (has_hidden)
        job_note_for_rescue(job);
}

void job_refresh(struct job *job)
{
    job_follow_host(job);
    job_catch_up_on_mounts(job);
    if (job->inputs.is_layered)
        refresh(job, true);
}

void job_look_last(struct job *job)
{
    job_end_mount_watch(job);
    free(job->host_changes.files.items);
    job->host_changes = (struct host_changes){ 0 };
    if (job->ran && job->inputs.is_layered && !job->options.is_prepared)
        late_files_look_last(&job->late, &job->inputs);
    if (job->late.told.count)
        strings_add(&job->boundary->facts.weaknesses, LATE_CREDENTIAL);
}

bool job_is_in_use(const struct job *job)
{
    return !job->options.is_prepared &&
           !(job->options.plan->for_server && job->boundary->usage.is_quiet);
}

/* Without a terminal, a session's notices go with the result of its next command. */
static void tell_at_once(struct job *job)
{
    if (!job->session && console_can_take_notice(&job->console))
        late_files_tell(&job->late, job->options.notifier);
    else if (job->session && callers_have_terminal(job->session))
        late_files_tell(&job->late, &(struct notifier){ callers_tell_terminals, job->session });
}

/* While a session's gate runs, the list of inputs is its thread's. */
void job_refresh_if_due(struct job *job, uint64_t now)
{
    bool has_inputs = !(job->session && fetch_freezes(job->session));
    if (has_inputs && job->inputs.is_layered && now >= job->refresh_at)
        refresh(job, false);
    if (has_inputs)
        job_watch_mounts(job, now);
    if (has_inputs && now >= job->host_changes.due_ms && job_is_in_use(job))
        job_follow_host(job);
    if (job->late.untold.count)
        tell_at_once(job);
}
