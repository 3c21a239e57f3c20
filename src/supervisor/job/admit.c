#include <string.h>

#include "api/jobs.h"
#include "api/pause.h"
#include "base/fd.h"
#include "base/host/host_variables.h"
#include "base/host/process.h"
#include "base/text.h"
#include "supervisor/job/steps.h"
#include "supervisor/limits/slots.h"
#include "supervisor/plan/reference.h"

#define LEASE_SCHEMA "cordon.lease/1"
#define RETRY_SLOT_MS 10

int job_take_slot(struct job *job, bool waits, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    const char *profile = options->plan->profile_name;
    uint64_t most = options->plan->limits.of[LIMIT_CONCURRENCY];
    AUTO_CLOSE int folder = state_folder(options->state, "slots", err);
    if (folder < 0)
        return -1;
    job->slot_fd = openat(folder, digest_hex(digest_of(profile, strlen(profile))).text,
                          O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int taken = -1;
    while (job->slot_fd >= 0 && (taken = slot_take(job->slot_fd, most)) == 0) {
        if (!waits) {
            error_set(err, "the profile %s has %s jobs, which is its concurrency limit", profile,
                      limit_format(LIMIT_CONCURRENCY, most).text);
            return error_classify(err, ERROR_LIMIT, REMEDY_RAISE_LIMIT,
                                  limit_name(LIMIT_CONCURRENCY));
        }
        if (!job->hit[LIMIT_CONCURRENCY])
            notify_event(options->notifier, limit_event(LIMIT_CONCURRENCY),
                         "waiting for a turn at the concurrency limit (%s)",
                         limit_format(LIMIT_CONCURRENCY, most).text);
        job->hit[LIMIT_CONCURRENCY] = true;
        if (poll(&(struct pollfd){ options->signal_fd, POLLIN, 0 }, 1, RETRY_SLOT_MS) > 0)
            return error_set(err, "the job was stopped before it started");
    }
    if (taken > 0)
        return 0;
    error_errno(err, "take a turn among this profile's jobs");
    return state_advise(options->state, err);
}

static int find_image(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    job->image = options->image;
    if (job->image || strcmp(options->plan->image, IMAGE_HOST) == 0)
        return job_screen_system(job, err);
    if (image_open(options->state, options->plan->image, &job->own_image, err) < 0)
        return -1;
    job->image = &job->own_image;
    return job_screen_system(job, err);
}

/* A session's work is kept if cordon ends it, which can happen at any time. */
bool job_wants_workspace(const struct job *job)
{
    const struct sandbox_options *options = &job->options;
    const struct output_rules *rules = &options->plan->outputs;
    return options->destination || options->at_terminal || rules->require.count ||
           (job->session && rules->quarantine);
}

/* The modes of a job that works in the caller's folder come back as they are. */
static mode_t choose_umask(const struct job *job)
{
    const struct plan *plan = job->options.plan;
    if (!plan->project.top && !(job->session && first_top_folder(plan)) &&
        input_in_place(plan, job->options.destination) < 0)
        return 022;
    mode_t callers = umask(077);
    umask(callers);
    return (callers & 077) | 002;
}

static int choose_boundary(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    const struct boundary_kind *kind = boundary_kind_named(options->plan->isolation);
    if (!kind)
        return error_set(err, "this version has no %s boundary", options->plan->isolation);
    struct boundary_order wanted = {
        .id = job->id.text,
        .plan = options->plan,
        .cancel_fd = options->signal_fd,
        .image = job->image,
        .hidden_in_system = job->hidden_in_system,
        .state = options->state,
        .notifier = options->notifier,
        .umask = choose_umask(job),
        .cpus_are_busy = options->cpus_are_busy,
        .wants_workspace = job_wants_workspace(job),
        .is_layered = job->inputs.is_layered,
        .is_prepared = options->is_prepared,
    };
    job->boundary = kind->open(&wanted, err);
    return job->boundary ? job_tell_weaknesses(job, err) : -1;
}

int job_note_traces(struct job *job, struct error *err)
{
    json_t *facts = json_pack("{so}", "traces", job->boundary->kind->traces(job->boundary));
    return lease_add(job->options.state, &job->lease, facts, err);
}

static int heed_pause(struct job *job, struct error *err)
{
    if (job->options.is_checkup || pause_refuse(job->options.state, "the job", err) == 0)
        return 0;
    job->outcome.status = OUTCOME_REFUSED;
    return -1;
}

/* A pause writes its file and then lists the leases, so it sees this job or this job sees it. */
int job_take_lease(struct job *job, struct error *err)
{
    const struct state *state = job->options.state;
    if (job->lease.fd >= 0)
        return 0;
    if (!job->options.reaped_lately)
        reap_in_passing(state, job->options.notifier);
    /* Ids end in random hex digits, so this prunes the state folder once in 256 jobs. */
    if (ends_with(job->id.text, "00"))
        store_prune_sparingly(state);
    const char *folder = job->options.is_prepared ? PREPARED_FOLDER : RUNNING_FOLDER;
    if (lease_create(state, folder, job->id, &job->lease, err) < 0)
        return -1;
    json_t *facts =
        json_pack("{ss so so so}", "schema", LEASE_SCHEMA, "supervisor", process_mark(getpid()),
                  "record", job_record(job), "traces", job->boundary->kind->traces(job->boundary));
    return lease_add(state, &job->lease, facts, err) < 0 ? -1 : heed_pause(job, err);
}

int job_admit(struct job *job, struct error *err)
{
    if (heed_pause(job, err) < 0 || find_image(job, err) < 0 ||
        (!job->options.is_prepared && job_take_slot(job, !job->options.plan->for_server, err) < 0))
        return -1;
    const char *project = job->options.plan->project.top;
    if (choose_boundary(job, err) < 0 || job_take_caches(job, err) < 0 ||
        (project && project_remember(job->options.state, project, err) < 0))
        return -1;
    job_begin_following_host(job);
    return job_screen_mounts(job, err);
}

int sandbox_foresee(const struct sandbox_options *options, struct error *err)
{
    struct job job = { .options = *options, .id = job_id_new(0) };
    bool refused =
        heed_pause(&job, err) < 0 || find_image(&job, err) < 0 || choose_boundary(&job, err) < 0;
    if (job.boundary)
        job.boundary->kind->free(job.boundary);
    image_close(&job.own_image);
    strings_free(&job.hidden_in_system);
    return refused ? -1 : 0;
}
