#include "supervisor/network/inbound.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "base/fd.h"
#include "base/message.h"
#include "base/spawn.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/network/inbound_protocol.h"

#define STARTING_MS 20000
#define TAKING_MS 10000
#define DYING_MS 5000

static int start_helper(struct inbound *inbound, struct boundary *boundary, struct error *err)
{
    int pair[2];
    struct inbound_ready ready;
    const struct boundary_kind *kind = boundary->kind;
    inbound->started = true;
    if (message_pair(pair) < 0)
        return error_errno(err, "make a socket for cordon-inbound");
    inbound->control_fd = pair[0];
    inbound->pidfd = helper_spawn(
        (const char *[]){ "cordon-inbound", kind->call_back ? "guest" : NULL, NULL }, NULL,
        (const int[]){ -1, -1, -1, kind->network_fd(boundary), pair[1] }, 5, err);
    close(pair[1]);
    if (inbound->pidfd < 0)
        return -1;
    if (poll(&(struct pollfd){ pair[0], POLLIN, 0 }, 1, STARTING_MS) != 1 ||
        message_receive(pair[0], &ready, sizeof(ready), NULL) != sizeof(ready))
        return error_set(err, "cordon-inbound did not start");
    errno = ready.failure;
    if (errno)
        return error_errno(err, "enter the job's network");
    if (kind->call_back)
        kind->call_back(boundary, (uint16_t)ready.request_port);
    return 0;
}

int inbound_connect(struct inbound *inbound, struct boundary *boundary, uint16_t port, int socket,
                    struct error *err)
{
    if (!inbound->started && start_helper(inbound, boundary, err) < 0)
        return -1;
    if (poll(&(struct pollfd){ inbound->control_fd, POLLOUT, 0 }, 1, TAKING_MS) != 1 ||
        message_send(inbound->control_fd, &port, sizeof(port),
                     &(struct message_fds){ { socket }, 1 }) < 0)
        return error_set(err, "cordon-inbound died or does not answer");
    return 0;
}

void inbound_cut(const struct inbound *inbound)
{
    if (inbound->pidfd >= 0)
        process_signal(inbound->pidfd, SIGKILL);
}

bool inbound_stop(struct inbound *inbound)
{
    AUTO_CLOSE int control = take_fd(&inbound->control_fd), helper = take_fd(&inbound->pidfd);
    if (helper < 0)
        return true;
    shutdown(control, SHUT_WR);
    poll(&(struct pollfd){ helper, POLLIN, 0 }, 1, INBOUND_FINISH_MS);
    process_signal(helper, SIGKILL);
    return process_wait(helper, DYING_MS) >= 0;
}
