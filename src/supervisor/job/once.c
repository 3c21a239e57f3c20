/* A job under an idempotency key. */
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "supervisor/job/steps.h"
#include "supervisor/record/log.h"

static struct digest request_digest(const struct sandbox_options *options)
{
    struct hasher hasher;
    const char *destination = options->destination ? options->destination : "";
    hasher_start(&hasher);
    hasher_add(&hasher, &options->plan->digest, sizeof(options->plan->digest));
    hasher_add(&hasher, destination, strlen(destination) + 1);
    VECTOR_EACH (input, &options->plan->inputs)
        hasher_add(&hasher, input->source, strlen(input->source) + 1);
    hasher_add(&hasher, "", 1);
    VECTOR_EACH (word, options->only_command->words)
        hasher_add(&hasher, *word, strlen(*word) + 1);
    return hasher_digest(&hasher);
}

/* Only the record is kept of the first job, and so only the end of its output. */
static void repeat(struct job *job, const char *first)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct error err;
    if (log_add(job->options.state, "repeat", json_pack("{ss}", "job", first), &err) < 0)
        notify_error(job->options.notifier, &err);
    notify(job->options.notifier,
           "job %s had this idempotency key, so nothing ran; this is its outcome, and the end of "
           "its output",
           first);
    snprintf(job->id.text, sizeof(job->id.text), "%s", first);
    job->record = json_incref(json_object_get(job->key.facts, "record"));
    job->stage = JOB_DESTROYED;
    job->is_repeat = true;
    for (int i = 0; i < 2; i++) {
        const char *tail =
            json_field(json_object_get(job->record, i ? "stderr" : "stdout"), "tail");
        if (tail && job->console.options.capture)
            buffer_add_text(&job->console.streams[i].captured, tail);
        else if (tail)
            write_all(STDOUT_FILENO + i, tail, strlen(tail));
    }
    json_write_line(job->record, &text);
    job_copy_record(job, &text);
}

int once_claim(struct job *job, struct error *err)
{
    const struct sandbox_options *options = &job->options;
    struct key_claim claim = { options->key, request_digest(options), job->id, options->signal_fd,
                               options->notifier };
    if (key_claim(options->state, &claim, &job->key, err) < 0)
        return -1;
    const char *first = json_field(job->key.facts, "job");
    if (job->key.standing == KEY_UNKNOWN)
        return error_set(err,
                         "the end of job %s, which had this idempotency key, is unknown, so it is "
                         "not run again; find out what it did, then use a new key",
                         first);
    if (job->key.standing == KEY_FINISHED)
        repeat(job, first);
    return 0;
}

void once_settle(struct job *job)
{
    struct error err;
    if (job->key.standing != KEY_NEW)
        return;
    if (!job->may_have_run)
        key_withdraw(&job->key);
    else if (key_finish(job->options.state, &job->key, job_exit_status(job), job->record, &err) < 0)
        notify_error(job->options.notifier, &err);
}

json_t *once_json(const struct job *job)
{
    if (job->key.standing == KEY_UNCLAIMED)
        return NULL;
    const char *standing = job->is_repeat                     ? "repeated"
                           : job->key.standing == KEY_UNKNOWN ? "unknown"
                                                              : "first";
    return json_pack("{ss ss}", "standing", standing, "first", json_field(job->key.facts, "job"));
}
