/* `session put`: the same listing and copying as for a job's inputs, to a command inside. */
#include <errno.h>

#include "base/fd.h"
#include "job/session/client.h"
#include "job/steps.h"
#include "job/steward/protocol.h"

#define LONGEST_COMPLAINT 1000

static bool succeeded(const json_t *answer)
{
    return answer && json_integer_value(json_object_get(answer, "status")) == 0;
}

static int learn_limits(const struct session *session, struct limits *limits, struct error *err)
{
    struct feed details = request_details();
    json_auto_t *answer = request_ask(session, REQUEST_LIMITS, &details, err);
    if (answer && !succeeded(answer))
        error_set(err, "%s",
                  json_string_value(json_array_get(json_object_get(answer, "notices"), 0)));
    for (size_t limit = 0; limit < LIMIT_COUNT; limit++)
        limits->of[limit] =
            (uint64_t)json_integer_value(json_array_get(json_object_get(answer, "limits"), limit));
    return succeeded(answer) ? 0 : -1;
}

/* Returns the connection. */
static int start_receiver(const struct session *session, const struct job *job, int *steps_fd,
                          int *complaints_fd, struct error *err)
{
    int in[2] = { -1, -1 }, out[2] = { -1, -1 };
    bool piped = pipe2(in, O_CLOEXEC | O_NONBLOCK) == 0 && pipe2(out, O_CLOEXEC | O_NONBLOCK) == 0;
    AUTO_CLOSE int its_input = in[0], its_output = out[1];
    *steps_fd = in[1];
    *complaints_fd = out[0];
    if (!piped)
        return error_errno(err, "make a pipe");
    struct feed details = request_details();
    feed_text(&details, DETAIL_ARGUMENT, STEWARD_PATH, NULL);
    feed_text(&details, DETAIL_ARGUMENT, "put", NULL);
    VECTOR_EACH (input, &job->order.plan->inputs)
        feed_text(&details, DETAIL_PUT, input->given, NULL);
    for (size_t i = 0; job->order.files && i < job->order.files->count; i++)
        feed_text(&details, DETAIL_PUT, job->order.files->items[i].path, NULL);
    struct wire_request request = { 0, REQUEST_EXEC, job->order.plan->limits.of[LIMIT_TIMEOUT] };
    return request_send(session, request, &details,
                        &(struct message_fds){ { its_input, its_output }, 2 }, err);
}

/* If the receiver stopped reading, its own words say why. */
static json_t *send_inputs(const struct session *session, struct job *job, struct error *err)
{
    struct feed feed = { .fd = -1, .cancel_fd = session->signal_fd };
    AUTO_CLOSE int complaints_fd = -1;
    AUTO_CLOSE int fd = start_receiver(session, job, &feed.fd, &complaints_fd, err);
    bool sent = fd >= 0 && job_copy_inputs(job, &feed, err) == 0;
    if (sent) {
        feed_text(&feed, STEP_START, NULL, NULL);
        sent = feed_flush(&feed, err) == 0;
    }
    bool own_failure = !sent && feed.failure != EPIPE;
    feed_close(&feed);
    struct error lost;
    json_auto_t *answer =
        fd < 0 ? NULL : request_await(session, fd, NULL, own_failure ? &lost : err);
    if (own_failure || !answer)
        return NULL;
    char complaint[LONGEST_COMPLAINT + 1] = "";
    if (read(complaints_fd, complaint, LONGEST_COMPLAINT) > 0)
        answer_add_notice(answer, complaint);
    if (!succeeded(answer))
        json_object_set_new(answer, "status", json_integer(STATUS_FAILED));
    return json_incref(answer);
}

static json_t *note_inputs(const struct session *session, const struct manifest *inputs,
                           struct error *err)
{
    struct feed details = request_details();
    VECTOR_EACH (entry, inputs)
        if (entry->mode)
            feed_record(&details, (struct step_header){ .kind = DETAIL_INPUT }, entry->path, entry,
                        sizeof(*entry));
    return request_ask(session, REQUEST_NOTE_INPUTS, &details, err);
}

json_t *session_put(const struct session *session, const struct plan *additions,
                    const struct job_files *files, struct error *err)
{
    struct plan plan = *additions;
    json_auto_t *own_words = answer_new(0);
    struct notifier notifier = { answer_add_notice, own_words };
    struct job job = { .order = { .plan = &plan,
                                  .files = files,
                                  .record_fd = -1,
                                  .console.log_fd = -1,
                                  .state = session->state,
                                  .notifier = &notifier } };
    json_t *answer = NULL;
    if (learn_limits(session, &plan.limits, err) == 0 && job_list_inputs(&job, err) == 0)
        answer = send_inputs(session, &job, err);
    if (succeeded(answer)) {
        json_decref(answer);
        answer = note_inputs(session, &job.inputs, err);
    }
    json_array_extend(json_object_get(answer, "notices"), json_object_get(own_words, "notices"));
    manifest_free(&job.inputs);
    strings_free(&job.left_out);
    return answer;
}
