/* Starting a session's supervisor, apart from whoever asks for it. */
#include <sys/wait.h>

#include "base/fd.h"
#include "base/secrets/helper.h"
#include "base/spawn.h"
#include "supervisor/job/session/client.h"
#include "supervisor/job/session/session.h"

/* The supervisor is a grandchild, so that nobody has to wait for it. */
static _Noreturn void become_supervisor(const struct sandbox_options *options, int starter_fd)
{
    int kept[] = { starter_fd,
                   options->lifeline_fd,
                   options->record_fd,
                   options->log_fd,
                   options->state ? options->state->fd : -1,
                   options->image ? options->image->folder_fd : -1 };
    if (setsid() >= 0 && keep_only_fds(kept, ARRAY_LEN(kept)) == 0 && fork() == 0)
        session_run(options, starter_fd);
    scan_helper_stop();
    _exit(0);
}

int client_await_start(struct client *client, struct error *err)
{
    AUTO_CLOSE int supervisor = take_fd(&client->starter_fd);
    for (struct wire_reply reply; wire_receive(supervisor, &reply, &client->answer) == 0;) {
        if (reply.kind == REPLY_ANSWER && client->options->is_prepared &&
            !client->answer.result.status)
            client->starter_fd = take_fd(&supervisor);
        if (reply.kind == REPLY_ANSWER)
            return 0;
        answer_replay(&client->answer, client->options->notifier);
    }
    error_set(err, "the session's supervisor ended before it was ready");
    return error_classify(err, ERROR_FAILED, REMEDY_CLEAN_UP, NULL);
}

static int start(struct client *client, struct error *err)
{
    int pair[2] = { -1, -1 };
    pid_t child = message_pair(pair) < 0 ? -1 : fork();
    if (child == 0)
        become_supervisor(client->options, pair[1]);
    AUTO_CLOSE int supervisor = pair[0];
    close_fd(&pair[1]);
    if (child < 0 || waitpid(child, NULL, 0) < 0)
        return error_errno(err, "start the session's supervisor");
    client->starter_fd = take_fd(&supervisor);
    return client_await_start(client, err);
}

void client_start(struct client *client)
{
    struct error err;
    if (start(client, &err) < 0)
        answer_fail(&client->answer, &err);
    client->id = xstrdup(client->answer.result.id.text);
}
