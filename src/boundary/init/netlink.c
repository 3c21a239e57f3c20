#include "boundary/init/netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static void append(struct netlink *netlink, const void *data, size_t size)
{
    buffer_add(&netlink->bytes, data, size);
    buffer_add(&netlink->bytes, "\0\0\0", NLMSG_ALIGN(size) - size);
    uint32_t length = (uint32_t)(netlink->bytes.size - netlink->message);
    memcpy(netlink->bytes.data + netlink->message, &length, sizeof(length));
}

void netlink_begin(struct netlink *netlink, uint16_t type, uint16_t flags, const void *header,
                   size_t size)
{
    netlink->message = netlink->bytes.size;
    netlink->unanswered += (flags & NLM_F_ACK) != 0;
    struct nlmsghdr start = { .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags };
    append(netlink, &start, sizeof(start));
    append(netlink, header, size);
}

void netlink_add(struct netlink *netlink, uint16_t type, const void *data, size_t size)
{
    append(netlink, &(struct nlattr){ (uint16_t)(sizeof(struct nlattr) + size), type },
           sizeof(struct nlattr));
    append(netlink, data, size);
}

void netlink_add_text(struct netlink *netlink, uint16_t type, const char *text)
{
    netlink_add(netlink, type, text, strlen(text) + 1);
}

void netlink_add_number(struct netlink *netlink, uint16_t type, uint32_t value)
{
    netlink_add(netlink, type, &(uint32_t){ htonl(value) }, sizeof(value));
}

size_t netlink_open(struct netlink *netlink, uint16_t type)
{
    netlink_add(netlink, type | NLA_F_NESTED, "", 0);
    return netlink->bytes.size - sizeof(struct nlattr);
}

void netlink_close(struct netlink *netlink, size_t opened)
{
    uint16_t length = (uint16_t)(netlink->bytes.size - opened);
    memcpy(netlink->bytes.data + opened, &length, sizeof(length));
}

/* The kernel has answered by the time that send() returns. */
int netlink_send(struct netlink *netlink, int fd)
{
    AUTO_BUFFER struct buffer request = netlink->bytes;
    if (send(fd, request.data, request.size, 0) < 0)
        return -1;
    for (; netlink->unanswered; netlink->unanswered--) {
        struct {
            struct nlmsghdr header;
            struct nlmsgerr result;
        } answer;
        if (recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer))
            return -1;
        errno = -answer.result.error;
        if (errno)
            return -1;
    }
    return 0;
}
