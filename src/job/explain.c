#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "job/steps.h"
#include "job/weaknesses.h"

#define STALLED_READER_MS 2000

/* Limits that do not end a job. The kernel counts few of their refusals, so a failed job's own
 * complaint is passed on as a guess; it changes nothing in the record. */
static const struct {
    enum limit limit;
    const char *complaints[3];
} soft_limits[] = {
    { LIMIT_PIDS, { "Resource temporarily unavailable", "can't start new thread" } },
    { LIMIT_DISK, { "No space left on device" } },
    { LIMIT_INODES, { NULL } },
    { LIMIT_FILE_SIZE, { "File too large" } },
};

static void settle_at(struct job *job, enum limit limit)
{
    job->outcome = (struct outcome){ .status = OUTCOME_LIMIT, .exit_code = -1, .limit = limit };
    job->outcome.signal = SIGKILL;
    job->hit[limit] = true;
    uint64_t amount = job->order.plan->limits.of[limit];
    /* A job that used nearly all of its cpus limit was waiting for that, not for other jobs. */
    if (limit == LIMIT_TIMEOUT && job->boundary && job->cpu_wait_ms > amount / 4 &&
        job->boundary->usage.cpu_ms <
            amount * job->order.plan->limits.of[LIMIT_CPUS] / 1000 * 3 / 4)
        error_set(&job->outcome.reason,
                  "stopped the job at its timeout limit (%s), after it spent %.1fs waiting for a "
                  "CPU; run fewer at once with --jobs",
                  limit_format(limit, amount).text, (double)job->cpu_wait_ms / 1000);
    else
        error_set(&job->outcome.reason, "stopped the job at its %s limit (%s); raise it with %s",
                  limit_kinds[limit].key, limit_format(limit, amount).text,
                  limit_kinds[limit].flag);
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
    if (!job->ran && job_take_interruption(job))
        return;
    if (outcome->status == OUTCOME_LIMIT)
        settle_at(job, outcome->limit);
    else if (job->hit[LIMIT_MEMORY])
        settle_at(job, LIMIT_MEMORY);
    else if (outcome->status != OUTCOME_KILLED && job->console.over_limit)
        settle_at(job, LIMIT_OUTPUT);
    else if (outcome->signal == SIGKILL && outcome->status == OUTCOME_SIGNALED && job->boundary &&
             job->boundary->usage.cpu_ms >= job->order.plan->limits.of[LIMIT_CPU_TIME])
        settle_at(job, LIMIT_CPU_TIME);
}

void outcome_set_not_started(struct outcome *outcome, const char *command, int cause)
{
    outcome->status = OUTCOME_ERROR;
    outcome->exit_code = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    errno = cause;
    error_errno(&outcome->reason, "run %s", command);
    error_advise(&outcome->reason, "%s",
                 cause == ENOENT
                     ? "it or its interpreter is not in the sandbox: bring it with --in or --mount"
                 : cause == EAGAIN ? "end some of its processes, or raise the limit with --pids"
                 : cause == E2BIG  ? "put the long text in a file"
                                   : "make it executable, or run it through its interpreter");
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
            notify(notifier, "the job %s its %s limit (%s); raise it with %s",
                   guessing ? "may have reached" : "reached", limit_kinds[limit].key,
                   limit_format(limit, limits->of[limit]).text, limit_kinds[limit].flag);
        }
    }
}

static void explain_limits(const struct job *job)
{
    const struct buffer *recent = &job->console.streams[!job->console.merged].transcript.recent;
    explain_soft_limits(&job->order.plan->limits, job->hit, job->outcome.exit_code ? recent : NULL,
                        job->order.notifier);
    job_retell_weaknesses(job);
    /* Being slowed is worth a word only when it may be why time ran out. */
    if (job->hit[LIMIT_CPUS] && job->hit[LIMIT_TIMEOUT])
        notify(job->order.notifier,
               "the job was slowed by its cpus limit (%s); raise it with --cpus",
               limit_format(LIMIT_CPUS, job->order.plan->limits.of[LIMIT_CPUS]).text);
}

static void explain_streams(const struct job *job)
{
    const struct console_stream *streams = job->console.streams;
    int failure = streams[0].outlet.failure;
    int log_failure = streams[0].transcript.log_failure ? streams[0].transcript.log_failure
                                                        : streams[1].transcript.log_failure;
    if (failure)
        notify(job->order.notifier,
               "cannot write the job's output to stdout: %s; its end is in the record of job %s",
               failure == EBADF || failure == EPIPE ? "it is closed" : strerror(failure),
               job->id.text);
    if (log_failure)
        notify(job->order.notifier, "cannot write the --log file: %s", strerror(log_failure));
}

/* `--in src` gives the job a.py, and a newcomer asks for src/a.py. */
static void explain_input_paths(const struct job *job)
{
    VECTOR_EACH (input, &job->order.plan->inputs) {
        const char *name = path_name(input->source);
        VECTOR_EACH (word, job->order.command) {
            const char *rest = input->is_folder && !*input->target ? path_below(*word, name) : NULL;
            if (!rest || !manifest_find(&job->inputs, rest) || manifest_find(&job->inputs, *word))
                continue;
            notify(job->order.notifier,
                   "the contents of %s are at the top of /workspace, so %s is %s there; to keep "
                   "the folder, name it, as in --in PATH:NAME",
                   input->given, *word, rest);
            return;
        }
    }
}

static void explain(const struct job *job)
{
    const struct notifier *notifier = job->order.notifier;
    bool not_found =
        job->outcome.status == OUTCOME_ERROR && job->outcome.exit_code == STATUS_NOT_FOUND;
    bool advised =
        job->ran && job_advise_toolchain(job, job->order.command->items[0], !not_found, notifier);
    if (*job->outcome.reason.text && !(not_found && advised))
        notify(notifier, "%s", job->outcome.reason.text);
    if (job->ran)
        explain_limits(job);
    if (job->outcome.exit_code > 0)
        explain_input_paths(job);
    journal_explain(&job->egress.journal, notifier);
    if (job->cut_ms)
        notify(notifier, "the job's network and secrets were cut by cordon pause");
    if (*job->egress.trouble.text)
        notify(notifier, "the job lost its network: %s; run it again", job->egress.trouble.text);
    explain_streams(job);
    gate_summarize(&job->gate, notifier);
    size_t waiting = 0;
    VECTOR_EACH (output, &job->gate.outputs)
        waiting += output->quarantined && output_obstacle(output);
    if (job->order.at_terminal && waiting && job->gate.way == WAY_FILE_BY_FILE)
        notify(notifier,
               "%zu held output%s for %d days; give those flags to: cordon release --job %s DEST",
               waiting, waiting == 1 ? " waits" : "s wait", CHANGES_KEPT_DAYS,
               job->gate.waiting.id.text);
    if (job->order.at_terminal && job->gate.in_place && *job->gate.undo.id.text)
        notify(notifier, "applied the job's changes; cordon diff shows them, and cordon undo takes "
                         "them back");
    if (job->order.at_terminal && job->gate.discarded.count) {
        AUTO_FREE char *names = text_few_of(&job->gate.discarded);
        notify(notifier, "discarded %s; keep what a job writes with --out DIR", names);
    }
    for (int i = 0; i < CLEANUP_CHECK_COUNT; i++)
        if (job->cleanup.checks[i].verdict != VERDICT_PASS)
            notify(notifier, "cannot prove that job %s is gone: %s", job->id.text,
                   job->cleanup.checks[i].seen);
}

int outcome_exit_status(const struct outcome *outcome)
{
    if (outcome->status == OUTCOME_LIMIT)
        return outcome->limit == LIMIT_TIMEOUT ? STATUS_TIMEOUT : STATUS_KILLED;
    if (outcome->signal)
        return 128 + outcome->signal;
    return outcome->exit_code < 0 ? STATUS_FAILED : outcome->exit_code;
}

int job_exit_status(const struct job *job)
{
    int status = outcome_exit_status(&job->outcome);
    if (cleanup_verdict(&job->cleanup) != VERDICT_PASS || (!status && job->incomplete))
        return STATUS_FAILED;
    if (status)
        return status;
    return gate_held_any(&job->gate) || job->gate.missing.count ? STATUS_HELD : 0;
}

/* A job that ended by itself waits for its reader, as it would in any pipeline. */
int job_conclude(struct job *job)
{
    bool cut_short = job->outcome.status == OUTCOME_LIMIT || job->outcome.status == OUTCOME_KILLED;
    console_deliver(&job->console, cut_short || job->interrupted_by ? STALLED_READER_MS : -1);
    settle_delivery(job);
    const struct outlet *messages = &job->console.streams[!job->console.merged].outlet;
    if (messages->failure != ETIMEDOUT)
        explain(job);
    return job_exit_status(job);
}
