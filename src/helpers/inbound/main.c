/* cordon-inbound: joins the sockets that the supervisor sends to ports of the job. It has one
 * thread, because where there is no cgroup, each would count toward the job's process limit. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/host/namespaces.h"
#include "base/message.h"
#include "base/units.h"
#include "helpers/inbound/link.h"
#include "supervisor/boundary/sockets.h"
#include "supervisor/network/inbound_protocol.h"

/* A guest's channel has room for these beside as many of the job's own. */
#define MOST_CONNECTIONS 512
#define MOST_MEMORY (256 * MIB)

struct connection {
    enum {
        AWAITS_JOB,
        AWAITS_GUEST,
        JOINED
    } stage;
    struct port_attempt attempt; /* for a guest, its descriptor is the listener to call back */
    struct link link;
};

static struct {
    struct connection *all[MOST_CONNECTIONS];
    size_t count;
    bool for_guest, finishing;
    int call_back_fd, requests_fd; /* the guest's first call turns the one into the other */
} helper = { .call_back_fd = -1, .requests_fd = -1 };

static int listen_for_guest(uint16_t *port)
{
    struct sockaddr_in where = { 0 };
    AUTO_CLOSE int fd = socket_listening_v4(MEETING_ADDRESS, 0);
    if (fd < 0 || getsockname(fd, (struct sockaddr *)&where, &(socklen_t){ sizeof(where) }) < 0)
        return -1;
    *port = ntohs(where.sin_port);
    return take_fd(&fd);
}

static bool begin(struct connection *connection)
{
    if (!helper.for_guest)
        return port_attempt_advance(&connection->attempt) == ATTEMPT_PENDING;
    struct call_request request = { connection->attempt.port, 0 };
    connection->stage = AWAITS_GUEST;
    connection->attempt.fd = listen_for_guest(&request.meeting_port);
    return connection->attempt.fd >= 0 && send(helper.requests_fd, &request, sizeof(request),
                                               MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(request);
}

static void end(struct connection *connection, bool is_finished)
{
    close_fd(&connection->attempt.fd);
    link_close(&connection->link, is_finished);
    free(connection);
}

static void take_connection(void)
{
    uint16_t port;
    struct message_fds client;
    if (message_receive(INBOUND_CONTROL_FD, &port, sizeof(port), &client) != sizeof(port) ||
        client.count != 1) {
        helper.finishing = true;
        return;
    }
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->attempt = (struct port_attempt){ -1, port };
    connection->link.fds[SIDE_CLIENT] = client.fds[0];
    connection->link.fds[SIDE_JOB] = -1;
    link_prepare_socket(client.fds[0]);
    if (helper.count < MOST_CONNECTIONS && begin(connection))
        helper.all[helper.count++] = connection;
    else
        end(connection, false);
}

/* False if it has failed. */
static bool advance(struct connection *connection, const struct pollfd waits[2])
{
    struct port_attempt *attempt = &connection->attempt;
    int *job = &connection->link.fds[SIDE_JOB];
    if (connection->stage == JOINED)
        return link_move(&connection->link, waits);
    if (helper.finishing || waits[SIDE_CLIENT].revents)
        return false;
    if (!waits[SIDE_JOB].revents)
        return true;
    if (connection->stage == AWAITS_GUEST) {
        *job = accept4(attempt->fd, NULL, NULL, SOCK_CLOEXEC);
        close_fd(&attempt->fd);
    } else if (port_attempt_advance(attempt) == ATTEMPT_PENDING) {
        return true;
    } else {
        *job = take_fd(&attempt->fd);
    }
    connection->stage = JOINED;
    link_prepare_socket(*job);
    return *job >= 0;
}

static void fill_waits(const struct connection *connection, struct pollfd waits[2])
{
    if (connection->stage == JOINED) {
        link_waits(&connection->link, waits);
        return;
    }
    waits[SIDE_CLIENT] = (struct pollfd){ connection->link.fds[SIDE_CLIENT], 0, 0 };
    waits[SIDE_JOB] = (struct pollfd){ connection->attempt.fd,
                                       connection->stage == AWAITS_GUEST ? POLLIN : POLLOUT, 0 };
}

/* Once the job is gone, nothing waits for the rest of what a client sends. */
static void advance_all(const struct pollfd *waits)
{
    size_t kept = 0;
    for (size_t i = 0; i < helper.count; i++) {
        struct connection *connection = helper.all[i];
        const struct link *link = &connection->link;
        bool is_sound = advance(connection, waits + 2 * i);
        if (is_sound &&
            !(link->from[SIDE_JOB].ended && (link->from[SIDE_CLIENT].ended || helper.finishing)))
            helper.all[kept++] = connection;
        else
            end(connection, is_sound);
    }
    helper.count = kept;
}

static void take_guests_call(void)
{
    helper.requests_fd = accept4(helper.call_back_fd, NULL, NULL, SOCK_CLOEXEC);
    link_prepare_socket(helper.requests_fd);
    close_fd(&helper.call_back_fd);
}

/* Until a guest has called, connections wait on the control socket. Leaving resets them all. */
static bool take_turn(void)
{
    static struct pollfd waits[2 + 2 * MOST_CONNECTIONS];
    bool awaits_guest = helper.call_back_fd >= 0;
    waits[0] = (struct pollfd){ helper.finishing ? -1 : INBOUND_CONTROL_FD,
                                awaits_guest ? POLLRDHUP : POLLIN, 0 };
    waits[1] = (struct pollfd){ helper.call_back_fd, POLLIN, 0 };
    for (size_t i = 0; i < helper.count; i++)
        fill_waits(helper.all[i], waits + 2 + 2 * i);
    if (TEMP_FAILURE_RETRY(poll(waits, 2 + 2 * helper.count, -1)) < 0 || waits[0].revents & POLLHUP)
        return false;
    advance_all(waits + 2);
    if (waits[1].revents)
        take_guests_call();
    if (waits[0].revents)
        take_connection();
    if (waits[0].revents && helper.finishing) {
        memset(waits, 0, sizeof(waits));
        advance_all(waits);
    }
    return !helper.finishing || helper.count;
}

/* With the argument "guest", the job is behind an engine. */
int main(int argc, char **argv)
{
    struct error err;
    uint16_t port = 0;
    (void)argv;
    helper.for_guest = argc > 1;
    bool is_ready = namespaces_enter_network(INBOUND_NETWORK_FD) == 0 &&
                    close(INBOUND_NETWORK_FD) == 0 &&
                    helper_confine(&filter_inbound, MOST_MEMORY, &err) == 0 &&
                    (!helper.for_guest || (helper.call_back_fd = listen_for_guest(&port)) >= 0);
    struct inbound_ready ready = { is_ready ? 0 : errno ? errno : EPERM, port };
    if (message_send(INBOUND_CONTROL_FD, &ready, sizeof(ready), NULL) < 0 || !is_ready)
        _exit(2);
    while (take_turn())
        continue;
    _exit(0);
}
