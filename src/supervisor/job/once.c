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

static const char *const stream_names[] = { "stdout", "stderr" };

/* Returns what the output lacks, to end a sentence. The record has the end of each stream. */
static const char *recall_output(struct job *job, struct buffer output[2])
{
    const char *lack = "";
    for (int i = 0; i < 2; i++) {
        json_t *facts = json_object_get(job->record, stream_names[i]);
        const char *tail = json_field(facts, "tail");
        bool is_whole = key_read_output(job->options.state, &job->key, stream_names[i],
                                        TRANSCRIPT_LONGEST_WHOLE * 2, &output[i]) == 0;
        if (!is_whole) {
            output[i].size = 0;
            buffer_add_text(&output[i], tail ? tail : "");
        }
        struct digest digest = digest_of(buffer_text(&output[i]), output[i].size);
        if (!json_count(facts, "bytes") || json_field_is(facts, "sha256", digest_hex(digest).text))
            continue;
        if (!is_whole)
            lack = ", of which only the end was kept";
        else if (!*lack)
            lack = ", with credentials masked";
    }
    return lack;
}

static void keep_output(struct job *job)
{
    for (int i = 0; i < 2; i++) {
        struct transcript *transcript = &job->console.streams[i].transcript;
        AUTO_BUFFER struct buffer whole = { 0 };
        struct error err;
        if (!transcript->keeps_whole || !transcript->bytes)
            continue;
        transcript_take_whole(transcript, &whole);
        if (key_keep_output(job->options.state, &job->key, stream_names[i], &whole, &err) < 0)
            notify_error(job->options.notifier, &err);
    }
}

static void repeat(struct job *job, const char *first)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct buffer output[2] = { 0 };
    struct error err;
    if (log_add(job->options.state, "repeat", json_pack("{ss}", "job", first), &err) < 0)
        notify_error(job->options.notifier, &err);
    snprintf(job->id.text, sizeof(job->id.text), "%s", first);
    job->record = json_incref(json_object_get(job->key.facts, "record"));
    job->stage = JOB_DESTROYED;
    job->is_repeat = true;
    notify(job->options.notifier,
           "job %s had this idempotency key, so nothing ran; this is its outcome and its output%s",
           first, recall_output(job, output));
    console_replay(&job->console, output);
    buffer_free(&output[0]);
    buffer_free(&output[1]);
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
    for (int i = 0; i < 2; i++)
        job->console.streams[i].transcript.keeps_whole = true;
    return 0;
}

void once_settle(struct job *job)
{
    struct error err;
    if (job->key.standing != KEY_NEW)
        return;
    if (job->may_have_run &&
        key_finish(job->options.state, &job->key, job_exit_status(job), job->record, &err) < 0) {
        notify_error(job->options.notifier, &err);
        return;
    }
    keep_output(job);
    key_withdraw(&job->key);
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
