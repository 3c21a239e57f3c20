/* Datagrams with descriptors, on a SOCK_SEQPACKET pair. Failure is -1 with errno set. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define MESSAGE_MOST_FDS 8

struct message_fds {
    int fds[MESSAGE_MOST_FDS];
    size_t count;
};

int message_pair(int pair[2]);
/* `fds` may be NULL. A closed peer is EPIPE, with no signal. */
int message_send(int socket, const void *data, size_t size, const struct message_fds *fds);
/* The size, or 0 once the peer is gone. A message larger than `size`, or with descriptors when
 * `fds` is NULL, is EMSGSIZE. The caller owns the descriptors. */
ssize_t message_receive(int socket, void *data, size_t size, struct message_fds *fds);
/* The same, but the message stays to be read again. */
ssize_t message_peek(int socket, void *data, size_t size);
void message_fds_close(struct message_fds *fds);
