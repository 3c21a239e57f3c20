#include "base/message.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/fd.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * MESSAGE_MOST_FDS)];
};

int message_pair(int pair[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);
}

/* All the descriptors that a user has in flight count against the sender's own limit. The limit is
 * put back, since jobs inherit it. */
static int send_past_soft_limit(int socket, const struct msghdr *message)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) < 0) {
        errno = ETOOMANYREFS;
        return -1;
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, message, MSG_NOSIGNAL));
    int failure = errno;
    setrlimit(RLIMIT_NOFILE, &files);
    errno = failure;
    return sent < 0 ? -1 : 0;
}

int message_send(int socket, const void *data, size_t size, const struct message_fds *fds)
{
    union control control = { .space = "" };
    struct iovec part = { (void *)data, size };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    if (fds && fds->count) {
        size_t bytes = fds->count * sizeof(int);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(bytes);
        memcpy(control.space + CMSG_LEN(0), fds->fds, bytes);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(bytes);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0)
        return 0;
    return errno == ETOOMANYREFS ? send_past_soft_limit(socket, &message) : -1;
}

static ssize_t receive(int socket, void *data, size_t size, struct message_fds *fds, int flags)
{
    union control control = { .space = "" };
    struct iovec part = { data, size };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    if (fds) {
        fds->count = 0;
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    ssize_t got;
    /* If the peer closed with messages unread, ECONNRESET comes before those that it had sent. */
    do
        got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | flags);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    if (got >= 0 && fds && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
        fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fds, control.space + CMSG_LEN(0), fds->count * sizeof(int));
    }
    if (got < 0 || !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return got;
    if (fds)
        message_fds_close(fds);
    errno = EMSGSIZE;
    return -1;
}

ssize_t message_receive(int socket, void *data, size_t size, struct message_fds *fds)
{
    return receive(socket, data, size, fds, 0);
}

ssize_t message_peek(int socket, void *data, size_t size)
{
    return receive(socket, data, size, NULL, MSG_PEEK);
}

void message_fds_close(struct message_fds *fds)
{
    while (fds->count)
        close_fd(&fds->fds[--fds->count]);
}
