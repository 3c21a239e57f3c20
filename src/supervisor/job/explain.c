#include <errno.h>
#include <string.h>

#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/job/steps.h"

#define STALLED_READER_MS 2000

#define NO_ROOM "No space left on device"

/* Limits that do not end a job. The kernel counts few of their refusals, so a failed job's own
 * complaint is passed on as a guess; it changes nothing in the record. */
static const struct {
    enum limit limit;
    const char *complaints[3];
} soft_limits[] = {
    { LIMIT_PIDS, { "Resource temporarily unavailable", "can't start new thread" } },
    { LIMIT_DISK, { NO_ROOM } },
    { LIMIT_INODES, { NULL } },
    { LIMIT_FILE_SIZE, { "File too large" } },
};

struct event limit_event(enum limit limit)
{
    return (struct event){ EVENT_LIMIT, .remedy = REMEDY_RAISE_LIMIT, .detail = limit_name(limit) };
}

void outcome_set_killed(struct outcome *outcome, int signal, const char *format, ...)
{
    FORMATTED(reason, format);
    *outcome = (struct outcome){ OUTCOME_KILLED, -1, signal };
    error_set(&outcome->reason, "%s", reason);
    outcome->reason.code = ERROR_KILLED;
}

void outcome_set_limit(struct outcome *outcome, enum limit limit, const char *format, ...)
{
    FORMATTED(reason, format);
    *outcome = (struct outcome){ OUTCOME_LIMIT, -1, SIGKILL, limit };
    error_set(&outcome->reason, "%s", reason);
    error_classify(&outcome->reason, ERROR_LIMIT, REMEDY_RAISE_LIMIT, limit_name(limit));
}

static void settle_at(struct job *job, enum limit limit)
{
    const uint64_t *limits = job->options.plan->limits.of;
    job->hit[limit] = true;
    outcome_set_limit(&job->outcome, limit, "stopped the job at its %s limit (%s)",
                      limit_kinds[limit].key, limit_format(limit, limits[limit]).text);
    /* A job that used nearly all of its cpus limit was waiting for that, not for other jobs. */
    if (limit != LIMIT_TIMEOUT || !job->boundary || job->cpu_wait_ms <= limits[limit] / 4 ||
        job->boundary->usage.cpu_ms >= limits[limit] * limits[LIMIT_CPUS] / 1000 * 3 / 4)
        return;
    outcome_set_limit(
        &job->outcome, limit,
        "stopped the job at its timeout limit (%s), after it spent %.1fs waiting for a CPU",
        limit_format(limit, limits[limit]).text, (double)job->cpu_wait_ms / 1000);
    job->outcome.reason.remedy = REMEDY_FEWER_JOBS;
}

static void settle_delivery(struct job *job)
{
    for (int i = 0; i < 2; i++) {
        const struct console_stream *stream = &job->console.streams[i];
        int failure = stream->outlet.failure;
        job->incomplete |= stream->transcript.log_failure ||
                           (failure && failure != EPIPE && failure != ECONNRESET);
    }
}

/* The last samples may show that a job which seemed to end by itself was ended by a limit. */
void job_settle(struct job *job)
{
    struct outcome *outcome = &job->outcome;
    for (int limit = 0; job->boundary && limit < LIMIT_COUNT; limit++)
        job->hit[limit] |= job->boundary->usage.hit[limit];
    job->hit[LIMIT_FILE_SIZE] |= outcome->signal == SIGXFSZ;
    if (outcome->status == OUTCOME_REFUSED && outcome->reason.code == ERROR_FAILED)
        outcome->reason.code = ERROR_REFUSED;
    if (!job->ran && !job->options.is_prepared && job_take_interruption(job))
        return;
    if (outcome->status == OUTCOME_LIMIT)
        settle_at(job, outcome->limit);
    else if (job->hit[LIMIT_MEMORY])
        settle_at(job, LIMIT_MEMORY);
    else if (outcome->status != OUTCOME_KILLED && job->console.over_limit)
        settle_at(job, LIMIT_OUTPUT);
    else if (outcome->signal == SIGKILL && outcome->status == OUTCOME_SIGNALED && job->boundary &&
             job->boundary->usage.cpu_ms >= job->options.plan->limits.of[LIMIT_CPU_TIME])
        settle_at(job, LIMIT_CPU_TIME);
}

void outcome_set_not_started(struct outcome *outcome, const char *command, int cause)
{
    outcome->status = OUTCOME_ERROR;
    outcome->exit_code = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    errno = cause;
    error_errno(&outcome->reason, "run %s", command);
    if (cause == ENOENT)
        error_classify(&outcome->reason, ERROR_NOT_FOUND, REMEDY_BRING_PROGRAM, NULL);
    else if (cause == EAGAIN)
        error_classify(&outcome->reason, ERROR_LIMIT, REMEDY_END_PROCESSES, NULL);
    else
        error_advise(&outcome->reason,
                     cause == E2BIG ? "put the long text in a file"
                                    : "make it executable, or run it through its interpreter");
    if (outcome->reason.code == ERROR_FAILED)
        outcome->reason.code = ERROR_CANNOT_RUN;
}

static bool complained(const struct buffer *words, const char *const *complaints)
{
    for (; *complaints && words && words->size; complaints++)
        if (memmem(words->data, words->size, *complaints, strlen(*complaints)))
            return true;
    return false;
}

void explain_soft_limits(const struct limits *limits, const bool hit[LIMIT_COUNT],
                         const struct buffer *last_words, const struct notifier *notifier)
{
    bool any_hit = false;
    for (int guessing = 0; guessing < 2 && !any_hit; guessing++) {
        for (size_t i = 0; i < ARRAY_LEN(soft_limits); i++) {
            enum limit limit = soft_limits[i].limit;
            if (guessing ? !complained(last_words, soft_limits[i].complaints) : !hit[limit])
                continue;
            any_hit = true;
            notify_event(notifier, limit_event(limit), "the job %s its %s limit (%s)",
                         guessing ? "may have reached" : "reached", limit_kinds[limit].key,
                         limit_format(limit, limits->of[limit]).text);
        }
    }
}

/* NULL unless the job failed. */
static const struct buffer *words_of_failure(const struct job *job)
{
    return job->outcome.exit_code ? &job->console.streams[!job->console.merged].transcript.recent
                                  : NULL;
}

bool job_failed_for_room(const struct job *job)
{
    return complained(words_of_failure(job), (const char *const[]){ NO_ROOM, NULL });
}

static void explain_limits(const struct job *job)
{
    bool hit[LIMIT_COUNT];
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        hit[limit] = job->hit[limit] &&
                     (job->outcome.status != OUTCOME_LIMIT || (int)job->outcome.limit != limit);
    explain_soft_limits(&job->options.plan->limits, hit, words_of_failure(job),
                        job->options.notifier);
    job_retell_weaknesses(job);
    /* The cpus limit is mentioned only if it may be why the job timed out. */
    if (job->hit[LIMIT_CPUS] && job->hit[LIMIT_TIMEOUT])
        notify_event(job->options.notifier, limit_event(LIMIT_CPUS),
                     "the job was slowed by its cpus limit (%s)",
                     limit_format(LIMIT_CPUS, job->options.plan->limits.of[LIMIT_CPUS]).text);
}

static void explain_streams(const struct job *job)
{
    const struct console_stream *streams = job->console.streams;
    int failure = streams[0].outlet.failure;
    int log_failure = streams[0].transcript.log_failure ? streams[0].transcript.log_failure
                                                        : streams[1].transcript.log_failure;
    if (failure)
        notify(job->options.notifier,
               "cannot write the job's output to stdout: %s; its end is in the record of job %s",
               failure == EBADF || failure == EPIPE ? "it is closed" : strerror(failure),
               job->id.text);
    if (log_failure)
        notify(job->options.notifier, "cannot write the --log file: %s", strerror(log_failure));
}

/* `--in src` gives the job a.py, and a newcomer asks for src/a.py. */
static void explain_input_paths(const struct job *job)
{
    VECTOR_EACH (input, &job->options.plan->inputs) {
        const char *name = path_name(input->source);
        VECTOR_EACH (word, job->options.only_command->words) {
            const char *rest = input->is_folder && !*input->target ? path_below(*word, name) : NULL;
            if (!rest || !manifest_find(&job->inputs.manifest, rest) ||
                manifest_find(&job->inputs.manifest, *word))
                continue;
            notify(job->options.notifier,
                   "the contents of %s are at the top of /workspace, so %s is %s there; to keep "
                   "the folder, name it, as in --in PATH:NAME",
                   input->given, *word, rest);
            return;
        }
    }
}

static void explain(const struct job *job)
{
    const struct notifier *notifier = job->options.notifier;
    bool not_found =
        job->outcome.status == OUTCOME_ERROR && job->outcome.exit_code == STATUS_NOT_FOUND;
    const struct sandbox_command *command = job->options.only_command;
    bool advised =
        job->ran && job_advise_toolchain(job, command->words->items[0], !not_found, notifier);
    if (command->program && job->outcome.exit_code == STATUS_NOT_FOUND)
        job_advise_toolchain(job, command->program, false, notifier);
    if (*job->outcome.reason.text && !(not_found && advised))
        notify_error(notifier, &job->outcome.reason);
    if (job->ran)
        explain_limits(job);
    if (job->outcome.exit_code > 0 && !job->options.plan->project.top)
        explain_input_paths(job);
    journal_explain(&job->egress.journal, notifier);
    if (job->cut_ms)
        notify(notifier, "the job's network and secrets were cut by cordon pause");
    if (*job->egress.trouble.text)
        notify(notifier, "the job lost its network: %s; run it again", job->egress.trouble.text);
    if (*job->publisher.trouble.text)
        notify(notifier, "the job's published ports were closed early: %s",
               job->publisher.trouble.text);
    explain_streams(job);
    gate_summarize(&job->gate, notifier);
    size_t waiting = 0;
    VECTOR_EACH (output, &job->gate.outputs)
        waiting += output->quarantined && output_obstacle(output);
    if (job->options.at_terminal && waiting && job->gate.way == WAY_FILE_BY_FILE)
        notify(notifier,
               "%zu held output%s for %d days; give those flags to: cordon release --job %s DEST",
               waiting, waiting == 1 ? " waits" : "s wait", CHANGES_KEPT_DAYS,
               job->gate.waiting.id.text);
    if (job->options.at_terminal && job->gate.in_place && *job->gate.undo.id.text)
        notify(notifier, "applied the job's changes; cordon diff shows them, and cordon undo takes "
                         "them back");
    if (job->options.at_terminal && job->gate.discarded.count) {
        AUTO_FREE char *names = text_few_of(&job->gate.discarded);
        notify_event(notifier, (struct event){ .remedy = REMEDY_NAME_DESTINATION }, "discarded %s",
                     names);
    }
    for (int i = 0; i < CLEANUP_CHECK_COUNT; i++)
        if (job->cleanup.checks[i].verdict != VERDICT_PASS)
            notify(notifier, "cannot prove that job %s is gone: %s", job->id.text,
                   job->cleanup.checks[i].seen);
}

int job_exit_status(const struct job *job)
{
    if (job->is_repeat)
        return job->incomplete ? STATUS_FAILED : (int)json_count(job->key.facts, "exit_status");
    if (job->stage == JOB_READY)
        return 0;
    int status = outcome_exit_status(&job->outcome);
    bool is_unproved =
        job->stage == JOB_DESTROYED && cleanup_verdict(&job->cleanup) != VERDICT_PASS;
    if (is_unproved || (!status && job->incomplete))
        return STATUS_FAILED;
    if (status)
        return status;
    bool is_held = gate_held_any(&job->gate) && job->gate.way != WAY_NONE;
    return is_held || job->gate.missing.count ? STATUS_HELD : 0;
}

/* A job that ended by itself waits for its reader, as it would in any pipeline. */
void job_conclude(struct job *job)
{
    int signal = job->options.signal_fd < 0 || job->console.options.capture ? 0 : signals_release();
    job->interrupted_by = signal ? signal : job->interrupted_by;
    bool cut_short = job->outcome.status == OUTCOME_LIMIT || job->outcome.status == OUTCOME_KILLED;
    console_deliver(&job->console, cut_short || job->interrupted_by ? STALLED_READER_MS : -1);
    settle_delivery(job);
    const struct outlet *messages = &job->console.streams[!job->console.merged].outlet;
    if (messages->failure != ETIMEDOUT && job->is_repeat) {
        explain_streams(job);
    } else if (messages->failure != ETIMEDOUT) {
        late_files_tell(&job->late, job->options.notifier);
        explain(job);
    }
}
