/* The broker: reads the job's DNS, TLS and HTTP, and can open nothing. */
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "helpers/egress/broker.h"
#include "helpers/egress/gateway.h"

/* Mostly the address space of the threads' stacks, of which little is touched. */
#define MOST_MEMORY GIB
/* What the job sent just before it ended may still be on its way. */
#define FINISHING_MS 2000

struct sockets {
    VECTOR(struct pollfd) waits; /* the first is the supervisor's */
    VECTOR(enum gateway_socket) kinds;
};

uint64_t broker_bytes_sent;
unsigned broker_stalled;

void broker_report(struct egress_event *event)
{
    if (message_send(EGRESS_CONTROL_FD, event, sizeof(*event), NULL) < 0)
        _exit(1);
}

static void add_socket(struct sockets *sockets, int fd, enum gateway_socket kind)
{
    *VECTOR_ADD(&sockets->waits) = (struct pollfd){ fd, POLLIN, 0 };
    *VECTOR_ADD(&sockets->kinds) = kind;
}

static bool take_order(struct gateway *gateway, struct sockets *sockets)
{
    struct egress_order order;
    struct message_fds fds;
    if (message_receive(EGRESS_CONTROL_FD, &order, sizeof(order), &fds) != sizeof(order) ||
        order.is_last)
        return false;
    if (fds.count)
        add_socket(sockets, fds.fds[0], order.kind);
    else
        gateway_grant(gateway, &order.grant);
    return true;
}

static bool serve_one(struct gateway *gateway, enum gateway_socket kind, int fd)
{
    if (kind == GATEWAY_RESOLVER)
        return gateway_answer(gateway, fd);
    return kind == GATEWAY_LISTENER ? gateway_accept(gateway, fd)
                                    : gateway_note_attempt(gateway, fd);
}

static void serve(struct gateway *gateway, struct sockets *sockets)
{
    add_socket(sockets, EGRESS_CONTROL_FD, 0);
    while (poll(sockets->waits.items, sockets->waits.count, -1) > 0) {
        /* Orders go first, so that a grant holds for all that the job does after it. */
        bool has_order = sockets->waits.items[0].revents;
        if (has_order && !take_order(gateway, sockets))
            break;
        for (size_t i = 1; !has_order && i < sockets->waits.count; i++)
            if (sockets->waits.items[i].revents)
                serve_one(gateway, sockets->kinds.items[i], sockets->waits.items[i].fd);
    }
    for (size_t i = 1; i < sockets->waits.count; i++)
        while (serve_one(gateway, sockets->kinds.items[i], sockets->waits.items[i].fd))
            continue;
}

static void wait_for_connections(const struct gateway *gateway, uint64_t most_ms)
{
    uint64_t give_up = clock_steady_ms() + most_ms;
    while (__atomic_load_n(&gateway->running, __ATOMIC_ACQUIRE) && clock_steady_ms() < give_up)
        usleep(200);
}

int main(void)
{
    static struct gateway gateway;
    static struct sockets sockets;
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    mallopt(M_ARENA_MAX, 2);
    gateway.stop_fd = eventfd(0, EFD_CLOEXEC);
    if (gateway.stop_fd < 0 || helper_confine(&filter_broker, MOST_MEMORY, &err) < 0 ||
        !rules_load(EGRESS_RULES_FD, &gateway.rules))
        return 2;
    if (rules_end_any_tls(&gateway.rules) && !tls_start())
        return 2;
    serve(&gateway, &sockets);
    uint64_t give_up = clock_steady_ms() + EGRESS_LONGEST_FINISH_MS, before;
    do {
        before = __atomic_load_n(&broker_bytes_sent, __ATOMIC_RELAXED);
        wait_for_connections(&gateway, FINISHING_MS);
    } while (
        ((__atomic_load_n(&broker_stalled, __ATOMIC_ACQUIRE) && !is_readable(EGRESS_CONTROL_FD)) ||
         before != __atomic_load_n(&broker_bytes_sent, __ATOMIC_RELAXED)) &&
        clock_steady_ms() < give_up);
    eventfd_write(gateway.stop_fd, 1);
    wait_for_connections(&gateway, FINISHING_MS);
    _exit(0);
}
