/* gVisor has no nftables, so each door is a plain listener. */
#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>

#include "base/fd.h"
#include "base/netlink.h"
#include "inside/guest/gvisor/gvisor.h"
#include "supervisor/boundary/sockets.h"

/* gVisor takes the whole of a loopback address's range as its own. */
static int add_address(unsigned char family, const uint8_t *address, unsigned char bits)
{
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    struct netlink netlink = { 0 };
    struct ifaddrmsg header = { family, bits, 0, 0, if_nametoindex("lo") };
    netlink_begin(&netlink, RTM_NEWADDR, NLM_F_CREATE | NLM_F_ACK, &header, sizeof(header));
    netlink_add(&netlink, IFA_LOCAL, address, family == AF_INET ? 4 : 16);
    return netlink_send(&netlink, fd) < 0 && errno != EEXIST ? -1 : 0;
}

static int add_socket(struct boundary *boundary, enum gateway_socket kind, int fd)
{
    if (fd >= 0)
        *VECTOR_ADD(&boundary->gateway) = (struct gateway_fd){ kind, fd };
    return fd < 0 ? -1 : 0;
}

/* A port that is taken has a listener of ours already, for all addresses. */
static int open_door(struct boundary *boundary, const struct boundary_door *door)
{
    struct sockaddr_storage where;
    socklen_t size = address_to_socket(&door->address, door->port, &where);
    bool is_v4 = door->for_names || address_is_v4(&door->address);
    const uint8_t *bytes = door->address.bytes + (is_v4 ? 12 : 0);
    if (!door->for_names && !address_is_loopback(&door->address) &&
        add_address(where.ss_family, bytes, is_v4 ? 32 : 128) < 0)
        return -1;
    int fd =
        is_v4 ? socket_listening_v4(INADDR_ANY, door->port) : socket_listening_at(&where, size);
    return fd < 0 && errno == EADDRINUSE ? 0 : add_socket(boundary, GATEWAY_LISTENER, fd);
}

int inside_open_network(struct boundary *boundary, struct error *err)
{
    uint32_t resolver = htonl(RESOLVER_ADDRESS);
    if (add_address(AF_INET, (uint8_t *)&resolver, 32) < 0 ||
        add_socket(boundary, GATEWAY_RESOLVER, socket_for_resolver()) < 0)
        return error_errno(err, "set up the job's loopback");
    if (!boundary->doors.count)
        return 0;
    int raw = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    /* Every address becomes the job's own, so that an attempt on any of them is seen. */
    if (add_socket(boundary, GATEWAY_ATTEMPTS, raw) < 0 ||
        add_address(AF_INET, (uint8_t[]){ 127, 0, 0, 2 }, 0) < 0)
        return error_errno(err, "set up the job's network");
    VECTOR_EACH (door, &boundary->doors)
        if (open_door(boundary, door) < 0)
            return error_errno(err, "listen on port %u in the job's network", door->port);
    return 0;
}
