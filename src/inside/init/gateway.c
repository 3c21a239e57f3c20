/* The sockets through which the broker, outside, serves the job's network. That network has only
 * loopback, so no packet leaves it: the broker carries a connection's bytes, or nothing does. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/netlink.h"
#include "inside/init/init.h"
#include "supervisor/boundary/sockets.h"

/* Above the ports that the kernel gives out, and away from those that programs choose. */
#define LISTENER_PORT 64077

int step_door(struct init *init, const struct step *step, struct error *err)
{
    struct door *door = VECTOR_ADD(&init->doors);
    door->port = (uint16_t)step->header.number;
    door->is_range = step->header.flags;
    door->is_v4 = inet_pton(AF_INET, step->first, door->address + 12) == 1;
    if (!door->is_v4 && inet_pton(AF_INET6, step->first, door->address) != 1)
        return error_set(err, "%s is no address", step->first);
    return 0;
}

static int hand_out(int fd, enum report_kind kind)
{
    AUTO_CLOSE int socket = fd;
    return fd < 0
               ? -1
               : init_report((struct report){ .kind = kind }, &(struct message_fds){ { fd }, 1 });
}

/* Sees the first packet of each connection that is not to the job's own 127.0.0.0/16. */
static int watch_attempts(void)
{
    static struct sock_filter first_packets[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 16),
        BPF_JUMP(BPF_JMP | BPF_JEQ, 0x7f00, 4, 0),
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
        BPF_STMT(BPF_ALU | BPF_AND, 0x12),
        BPF_JUMP(BPF_JMP | BPF_JEQ, 0x02, 1, 0),
        BPF_STMT(BPF_RET, 0),
        BPF_STMT(BPF_RET, 64),
    };
    struct sock_fprog program = { ARRAY_LEN(first_packets), first_packets };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0)
        return -1;
    return take_fd(&fd);
}

/* A port that is taken has a listener of ours already, for all addresses. */
static int open_door(const struct door *door)
{
    struct sockaddr_in6 where = { .sin6_family = AF_INET6, .sin6_port = htons(door->port) };
    memcpy(&where.sin6_addr, door->address, sizeof(door->address));
    if (!door->is_v4 && !IN6_IS_ADDR_LOOPBACK(&where.sin6_addr) &&
        netlink_route_locally(AF_INET6, door->address, 128) < 0)
        return -1;
    int fd = door->is_v4 ? socket_listening_v4(INADDR_ANY, door->port)
                         : socket_listening_at(&where, sizeof(where));
    return fd < 0 && errno == EADDRINUSE ? 0 : hand_out(fd, REPORT_LISTENER);
}

/* Every address becomes the job's own, so its own stack refuses at once what no door leads on. */
int step_gateway(struct init *init, const struct step *step, struct error *err)
{
    if (netlink_route_locally(AF_INET, NULL, 0) < 0 ||
        hand_out(watch_attempts(), REPORT_ATTEMPTS) < 0)
        return error_errno(err, "set up the job's network");
    bool redirected = step->header.flags && redirect_doors(init, LISTENER_PORT) == 0;
    if (redirected &&
        hand_out(socket_listening_v4(INADDR_LOOPBACK, LISTENER_PORT), REPORT_LISTENER) < 0)
        return error_errno(err, "listen in the job's network");
    VECTOR_EACH (door, &init->doors)
        if (!(redirected && door->is_v4) && open_door(door) < 0)
            return error_errno(err, "listen on port %u in the job's network", door->port);
    return 0;
}
