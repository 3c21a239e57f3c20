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

static bool is_v4(const struct boundary_door *door)
{
    return door->for_names || address_is_v4(&door->address);
}

/* The listener of an IPv4 door takes its port for all addresses. */
static int listen_at_door(struct boundary *boundary, const struct boundary_door *door)
{
    struct sockaddr_storage where;
    socklen_t size = address_to_socket(&door->address, door->port, &where);
    const uint8_t *bytes = door->address.bytes + (is_v4(door) ? 12 : 0);
    if (!door->for_names && !address_is_loopback(&door->address) &&
        add_address(where.ss_family, bytes, is_v4(door) ? 32 : 128) < 0)
        return -1;
    for (const struct boundary_door *earlier = boundary->doors.items; earlier < door; earlier++)
        if (is_v4(earlier) && is_v4(door) && earlier->port == door->port)
            return 0;
    return add_socket(boundary, GATEWAY_LISTENER,
                      is_v4(door) ? socket_listening_v4(INADDR_ANY, door->port)
                                  : socket_listening_at(&where, size));
}

/* `door` is among the boundary's, and those before it are open. */
static int open_door(struct boundary *boundary, const struct boundary_door *door, struct error *err)
{
    int raw = SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK;
    /* Every address becomes the job's own, so that an attempt on any of them is seen. */
    if (door == boundary->doors.items &&
        (add_socket(boundary, GATEWAY_ATTEMPTS, socket(AF_INET, raw, IPPROTO_TCP)) < 0 ||
         add_address(AF_INET, (uint8_t[]){ 127, 0, 0, 2 }, 0) < 0))
        return error_errno(err, "set up the job's network");
    if (listen_at_door(boundary, door) < 0)
        return error_errno(err, "listen on port %u in the job's network", door->port);
    return 0;
}

int inside_open_network(struct boundary *boundary, struct error *err)
{
    uint32_t resolver = htonl(RESOLVER_ADDRESS);
    if (add_address(AF_INET, (uint8_t *)&resolver, 32) < 0 ||
        add_socket(boundary, GATEWAY_RESOLVER, socket_for_resolver()) < 0)
        return error_errno(err, "set up the job's loopback");
    VECTOR_EACH (door, &boundary->doors)
        if (open_door(boundary, door, err) < 0)
            return -1;
    return 0;
}

int inside_add_door(struct boundary *boundary, const struct boundary_door *door, struct error *err)
{
    size_t earlier = boundary->gateway.count;
    struct boundary_door *added = VECTOR_ADD(&boundary->doors);
    *added = *door;
    if (open_door(boundary, added, err) == 0)
        return 0;
    boundary->doors.count--;
    boundary_drop_sockets(boundary, earlier);
    return -1;
}
