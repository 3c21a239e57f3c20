#include "supervisor/job/prepared.h"

#include <poll.h>
#include <sys/param.h>

#include "api/jobs.h"
#include "api/pause.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/job/steps.h"
#include "supervisor/plan/reference.h"

#define MOST_ENTRIES 20000
/* A file that is changed twice within this time may get the same time of change. */
#define TICK_MS 20

struct survey {
    struct hasher hasher;
    size_t entries;
    uint64_t newest_ns;
    struct stat state;
};

bool prepared_is_possible(const struct plan *plan)
{
    const struct network_plan *network = &plan->network;
    bool has_registry = false;
    VECTOR_EACH (grant, &network->grants)
        has_registry |= grant->registry != NULL;
    return !has_registry && !network->secrets.count && !network->authorities.count &&
           !network->published.count && !plan->cache_owner && !plan->project.top &&
           plan->scratch != SCRATCH_DISK;
}

static void add_status(struct survey *survey, const struct stat *status)
{
    const uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
                               time_ns(status->st_ctim) };
    hasher_add(&survey->hasher, facts, sizeof(facts));
    survey->newest_ns = MAX(survey->newest_ns, time_ns(status->st_ctim));
}

static enum tree_step add_entry(void *context, const struct tree_entry *entry, struct error *err)
{
    struct survey *survey = context;
    if (entry->status.st_dev == survey->state.st_dev &&
        entry->status.st_ino == survey->state.st_ino)
        return TREE_SKIP;
    add_status(survey, &entry->status);
    return ++survey->entries > MOST_ENTRIES ? error_set(err, "it has too many files") : TREE_ENTER;
}

static bool add_grant(struct survey *survey, const struct path_grant *grant)
{
    struct stat status;
    struct error unused;
    AUTO_CLOSE int fd = open_canonical(grant->source, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    add_status(survey, &status);
    return !S_ISDIR(status.st_mode) || tree_walk(fd, add_entry, survey, &unused) == 0;
}

static void add_path(struct survey *survey, int folder_fd, const char *path)
{
    struct stat status = { 0 };
    fstatat(folder_fd, path, &status, 0);
    add_status(survey, &status);
}

static bool add_image(struct survey *survey, const struct sandbox_options *options)
{
    AUTO_IMAGE struct image image = { 0 };
    struct error unused;
    if (options->image || strcmp(options->plan->image, IMAGE_HOST) == 0)
        return true;
    if (image_open(options->state, options->plan->image, &image, &unused) < 0)
        return false;
    hasher_add(&survey->hasher, &image.digest, sizeof(image.digest));
    return true;
}

bool prepared_fingerprint(const struct sandbox_options *options, struct digest *fingerprint)
{
    struct survey survey = { 0 };
    bool is_whole = fstat(options->state->fd, &survey.state) == 0;
    hasher_start(&survey.hasher);
    VECTOR_EACH (input, &options->plan->inputs)
        is_whole = is_whole && add_grant(&survey, input);
    VECTOR_EACH (mount, &options->plan->mounts)
        is_whole = is_whole && add_grant(&survey, mount);
    for (const char *const *path = system_paths; *path; path++)
        add_path(&survey, AT_FDCWD, *path);
    add_path(&survey, options->state->fd, INCIDENTS_FOLDER);
    is_whole = is_whole && add_image(&survey, options);
    *fingerprint = hasher_digest(&survey.hasher);
    /* After this, a change either comes before the files are copied, or gets a later time. */
    if (options->is_prepared && survey.newest_ns / 1000000 + TICK_MS > clock_wall_ms())
        sleep_ms(TICK_MS);
    return is_whole;
}

/* A command's variables, and the limits that only the supervisor watches, are set as it starts. */
bool prepared_fits(const struct sandbox_options *built, const struct sandbox_options *wanted)
{
    const struct sandbox_command *command = wanted->only_command;
    if (!wanted->plan || !digest_equal(&built->plan->digest, &wanted->plan->digest) ||
        !built->only_command != !command || wanted->key || wanted->record_fd >= 0 ||
        wanted->log_fd >= 0 || (*wanted->id.text && strcmp(wanted->id.text, built->id.text) != 0))
        return false;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        bool may_go_down =
            command && (limit == LIMIT_TIMEOUT || limit == LIMIT_CPU_TIME || limit == LIMIT_OUTPUT);
        uint64_t has = built->plan->limits.of[limit], wants = wanted->plan->limits.of[limit];
        if (may_go_down ? wants > has : wants != has)
            return false;
    }
    if (!command)
        return !wanted->destination && wanted->idle_ms == built->idle_ms;
    return command->capture && !command->reads_stdin &&
           input_in_place(wanted->plan, wanted->destination) < 0;
}

/* Files that would not fit beside the inputs are left for a cold start to refuse. */
static struct limits room_left(const struct job *job)
{
    struct limits left = job->options.plan->limits;
    VECTOR_EACH (entry, &job->inputs.manifest) {
        uint64_t bytes = roundup(entry->size, (uint64_t)getpagesize());
        left.of[LIMIT_DISK] -= MIN(bytes, left.of[LIMIT_DISK]);
        left.of[LIMIT_MEMORY] -= MIN(bytes, left.of[LIMIT_MEMORY]);
        left.of[LIMIT_INODES] -= left.of[LIMIT_INODES] > 0;
    }
    return left;
}

static int take_options(struct job *job, const struct sandbox_options *options, struct error *err)
{
    const struct plan *plan = options->plan;
    struct plan only_limits = { .scratch = plan->scratch, .limits = room_left(job) };
    struct inputs added = { &only_limits, options->files, options };
    bool failed = options->files && options->files->count && job_put(job, &added, err) < 0;
    inputs_free(&added);
    if (failed || console_give_input(&job->console, options->only_command->input, err) < 0)
        return -1;
    job->options = *options;
    job->options.is_prepared = true;
    job->inputs.plan = job->boundary->order.plan = plan;
    job->console.allowance.limit = plan->limits.of[LIMIT_OUTPUT];
    job->boundary->order.wants_workspace = job_wants_workspace(job);
    if (!options->reaped_lately) {
        turns_mend(options->state, options->notifier);
        reap_in_passing(options->state, options->notifier);
    }
    return job_prepare_outputs(job, err);
}

/* As for any job, the lease is where a pause would see it before the job looks for a pause. */
int job_claim(struct job *job, const struct sandbox_options *options, struct error *err)
{
    const struct state *state = job->options.state;
    if (job->stage != JOB_READY || job->cut_ms ||
        poll(&(struct pollfd){ job->boundary->event_fd, POLLRDHUP, 0 }, 1, 0) != 0)
        return error_set(err, "the prepared sandbox has ended");
    if (job_take_slot(job, false, err) < 0 || (options && take_options(job, options, err) < 0))
        return -1;
    job->started_ms = clock_wall_ms();
    if (lease_add(state, &job->lease, json_pack("{so}", "record", job_record(job)), err) < 0 ||
        lease_promote(state, &job->lease, err) < 0 || pause_refuse(state, "the job", err) < 0)
        return -1;
    job->options.is_prepared = false;
    job->boundary->kind->start_clock(job->boundary);
    return job_tell_weaknesses(job, err) < 0 || (job->session && job_connect_network(job, err) < 0)
               ? -1
               : 0;
}

/* A dying supervisor's socket may close a moment before its lock does. */
int prepared_prove_gone(const struct state *state, const char *id, struct error *err)
{
    enum lease_status prepared = LEASE_LIVE, running;
    struct lease lease;
    for (int tries = 0; prepared != LEASE_GONE && tries < 100; tries++) {
        sleep_ms(tries ? 10 : 0);
        reap_prepared(state);
        prepared = lease_open_in(state, PREPARED_FOLDER, id, false, &lease);
        lease_close(&lease);
    }
    running = lease_open(state, id, false, &lease);
    lease_close(&lease);
    if (prepared == LEASE_GONE && running == LEASE_GONE && !record_exists(state, id))
        return 0;
    error_set(err, "cannot prove that the prepared sandbox %s is gone", id);
    return error_classify(err, ERROR_FAILED, REMEDY_CLEAN_UP, NULL);
}
