#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>

#include "base/fd.h"
#include "base/message.h"
#include "helpers/egress/broker.h"
#include "helpers/egress/hello.h"

#define FIRST_BYTE_MS (15 * 60 * 1000)
#define DIAL_MS 120000

bool connection_wait(const struct connection *connection, int fd, short events, int timeout_ms)
{
    struct pollfd waits[] = { { fd, events, 0 }, { connection->stop_fd, POLLIN, 0 } };
    return poll(waits, 2, timeout_ms) > 0 && waits[0].revents;
}

static void send_promptly(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

static bool ask_dialer(struct connection *connection)
{
    struct dial_request request = { .port = connection->route.port };
    struct dial_answer answer = { .objection = { REFUSAL_UNREACHABLE,
                                                 "no connection was made in time" } };
    struct message_fds connected = { .count = 0 };
    int pair[2] = { -1, -1 };
    memcpy(request.host, connection->event.host, sizeof(request.host));
    bool asked =
        message_pair(pair) == 0 && message_send(EGRESS_DIAL_FD, &request, sizeof(request),
                                                &(struct message_fds){ { pair[1] }, 1 }) == 0;
    close_fd(&pair[1]);
    if (asked && connection_wait(connection, pair[0], POLLIN, DIAL_MS))
        message_receive(pair[0], &answer, sizeof(answer), &connected);
    close_fd(&pair[0]);
    connection->event.address = answer.address;
    if (!connected.count) {
        connection->exchange.objection = answer.objection;
        return false;
    }
    connection->server.fd = connected.fds[0];
    send_promptly(connection->server.fd);
    return true;
}

/* It is reported at once, so that it is in the record even if the broker then dies. */
bool connection_dial(struct connection *connection)
{
    if (!ask_dialer(connection))
        return false;
    broker_report(&connection->event);
    return !connection->job.tls || tls_connect(connection);
}

static bool greet(struct connection *connection)
{
    char first = 0;
    if (!connection->route.treatment.ends_tls)
        return true;
    if (!connection_wait(connection, connection->job.fd, POLLIN, FIRST_BYTE_MS) ||
        recv(connection->job.fd, &first, 1, MSG_PEEK) != 1)
        return false;
    connection->event.ended_tls = connection->route.inside_tls = first == TLS_HANDSHAKE;
    return first != TLS_HANDSHAKE || tls_accept(connection);
}

void connection_run(struct connection *connection)
{
    connection->exchange.route = &connection->route;
    send_promptly(connection->job.fd);
    /* The job's loopback has no congestion, and a host's default such as BBR would pace it. */
    setsockopt(connection->job.fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    bool clean = greet(connection) && relay(connection);
    struct objection *objection = &connection->exchange.objection;
    bool cut_off = connection->server.fd >= 0 && !connection->server.deaf &&
                   (connection->server.out.size || connection->server.piped);
    if (cut_off && !objection->refusal)
        object(objection, REFUSAL_UNREACHABLE, "it had not taken all that the job sent");
    connection->event.objection = *objection;
    if (connection->server.fd >= 0 || connection->event.objection.refusal)
        broker_report(&connection->event);
    side_close(&connection->server,
               (connection->job.reset || cut_off || objection->refusal == REFUSAL_SENT_CAP) &&
                   connection->server.fd >= 0);
    side_close(&connection->job, !clean);
    exchange_free(&connection->exchange);
    /* The thread's next connection would take these errors for its own. */
    if (connection->event.ended_tls)
        ERR_clear_error();
}
