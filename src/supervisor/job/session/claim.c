/* How a prepared session gets its job. The claim comes on the socket of whoever started the
 * session, so nobody else can make it. It names the owner, and brings the lifeline. */
#include <stdio.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "supervisor/job/prepared.h"
#include "supervisor/job/session/client.h"
#include "supervisor/job/session/session.h"

struct claim {
    char owner[128];
};

bool session_heed_claim(struct session *session)
{
    static struct claim claim;
    struct job *job = &session->job;
    struct message_fds fds = { .count = 0 };
    struct error err = { .text = "its starter has left" };
    if (message_receive(session->starter_fd, &claim, sizeof(claim), &fds) == sizeof(claim) &&
        session->paused_at) {
        job->options.owner = *claim.owner ? claim.owner : NULL;
        session_resume(session);
        if (job_claim(job, NULL, &err) == 0) {
            job->options.lifeline_fd = fds.count ? fds.fds[0] : -1;
            return true;
        }
    }
    message_fds_close(&fds);
    return session_end(session, "owner", "discarded the prepared sandbox: %s", err.text);
}

bool client_claim(struct client *client, const struct sandbox_options *options)
{
    struct claim claim = { 0 };
    struct error unused;
    struct message_fds lifeline = { { options->lifeline_fd }, options->lifeline_fd >= 0 };
    snprintf(claim.owner, sizeof(claim.owner), "%s", options->owner ? options->owner : "");
    /* With no claim, it is discarded and says so. */
    if (message_send(client->starter_fd, &claim, sizeof(claim), &lifeline) < 0)
        shutdown(client->starter_fd, SHUT_WR);
    return client_await_start(client, &unused) == 0 && !client->answer.result.status;
}

/* Its supervisor may have died, and then left a lease. */
bool client_discard(struct client *client)
{
    struct error unused;
    if (client->starter_fd >= 0 && shutdown(client->starter_fd, SHUT_WR) == 0)
        client_await_start(client, &unused);
    return client->answer.result.status && client->answer.result.cleanup == VERDICT_PASS;
}
