/* `session put`: the same listing and copying as for a job's inputs, to a command inside. */
#include <errno.h>

#include "base/fd.h"
#include "supervisor/job/session/client.h"
#include "supervisor/job/session/protocol.h"
#include "supervisor/workspace/inputs.h"

#define LONGEST_COMPLAINT 1000

/* Returns the connection. */
static int start_receiver(const struct client *client, const struct inputs *inputs, int *steps_fd,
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
    feed_text(&details, DETAIL_ARGUMENT, RUNNER_PATH, NULL);
    feed_text(&details, DETAIL_ARGUMENT, "put", NULL);
    VECTOR_EACH (input, &inputs->plan->inputs)
        feed_text(&details, DETAIL_PUT, input->given, NULL);
    for (size_t i = 0; inputs->files && i < inputs->files->count; i++)
        feed_text(&details, DETAIL_PUT, inputs->files->items[i].path, NULL);
    struct wire_request request = { 0, REQUEST_EXEC, inputs->plan->limits.of[LIMIT_TIMEOUT] };
    return request_send(client, request, &details,
                        &(struct message_fds){ { its_input, its_output }, 2 }, err);
}

/* If the receiver stopped reading, its own words say why. */
static int send_inputs(struct client *client, struct inputs *inputs, struct error *err)
{
    struct feed feed = { .fd = -1, .cancel_fd = client->options->signal_fd };
    AUTO_CLOSE int complaints_fd = -1;
    AUTO_CLOSE int fd = start_receiver(client, inputs, &feed.fd, &complaints_fd, err);
    bool sent = fd >= 0 && inputs_copy(inputs, &feed, err) == 0;
    if (sent) {
        feed_text(&feed, STEP_TREE_END, NULL, NULL);
        sent = feed_flush(&feed, err) == 0;
    }
    bool own_failure = !sent && feed.failure != EPIPE;
    feed_close(&feed);
    struct error lost;
    if (fd < 0 || request_await(client, fd, NULL, own_failure ? &lost : err) < 0 || own_failure)
        return -1;
    char complaint[LONGEST_COMPLAINT + 1] = "";
    if (read(complaints_fd, complaint, LONGEST_COMPLAINT) > 0)
        return error_set(err, "%s", complaint);
    if (client->answer.result.status)
        client->answer.result.status = STATUS_FAILED;
    return 0;
}

static void note_inputs(struct client *client, const struct manifest *manifest)
{
    struct feed details = request_details();
    VECTOR_EACH (entry, manifest)
        if (entry->mode)
            feed_record(&details, (struct step_header){ .kind = DETAIL_INPUT }, entry->path, entry,
                        sizeof(*entry));
    request_ask(client, REQUEST_NOTE_INPUTS, &details);
}

void client_put(struct client *client, const struct plan *additions, const struct job_files *files)
{
    struct feed details = request_details();
    request_ask(client, REQUEST_LIMITS, &details);
    if (client->answer.result.status)
        return;
    struct plan plan = plan_with_limits(additions, client->answer.limits);
    struct inputs inputs = { &plan, files, client->options };
    struct error err;
    if (inputs_list(&inputs, &err) < 0 || send_inputs(client, &inputs, &err) < 0)
        answer_fail(&client->answer, &err);
    else if (!client->answer.result.status)
        note_inputs(client, &inputs.manifest);
    inputs_free(&inputs);
}
