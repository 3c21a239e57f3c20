#include <poll.h>

#include "helpers/egress/broker.h"

#define IDLE_MS (15 * 60 * 1000)
/* How long the job may take to read an objection and leave. */
#define LEAVING_MS 2000
/* A protocol in which the server speaks first gets its connection after this much silence. */
#define SERVER_FIRST_MS 20
/* Reading stops while this much waits to be understood. */
#define MOST_UNREAD (2 * HTTP_LONGEST_HEAD + 4096)

static size_t waiting(const struct side *side)
{
    return side->out.size + side->piped;
}

/* Reads only when the last bytes have left, so a slow receiver slows the sender. */
static bool take_from(struct connection *connection, struct side *from, struct side *to)
{
    bool from_job = from == &connection->job;
    if (from->fd < 0 || from->ended || waiting(to) || from->in.size > MOST_UNREAD)
        return false;
    uint64_t passable = from->eager && !from->in.size && !to->deaf && to->fd >= 0
                            ? exchange_passable(&connection->exchange, from_job)
                            : 0;
    size_t moved = passable ? side_splice_in(from, to, passable) : side_read(from);
    if (passable)
        exchange_passed(&connection->exchange, from_job, moved);
    if (!from_job)
        connection->event.received += moved;
    return moved || from->ended;
}

/* Stray placeholders are reported at once: a session's command may end before its connection. */
static void report_strays(struct connection *connection)
{
    const struct strays *strays = &connection->exchange.strays;
    while (connection->strays_reported < strays->count) {
        struct egress_event event = connection->event;
        event.stray = strays->all[connection->strays_reported++];
        broker_report(&event);
    }
}

static bool give_to_server(struct connection *connection)
{
    struct side *server = &connection->server;
    uint64_t allowed = route_allowance(&connection->route, waiting(server), 0);
    /* A piece is sent whole or not at all, as TLS needs. */
    size_t wrote = allowed == waiting(server) ? side_write(server, (size_t)allowed) : 0;
    if (allowed > wrote)
        route_allowance(&connection->route, 0, allowed - wrote);
    connection->event.sent += wrote;
    __atomic_add_fetch(&broker_bytes_sent, wrote, __ATOMIC_RELAXED);
    if (wrote || allowed == waiting(server))
        return wrote || server->deaf;
    object(&connection->exchange.objection, REFUSAL_SENT_CAP, "it would send more than max_sent");
    return server->ended = server->deaf = true;
}

static bool give(struct connection *connection, struct side *to)
{
    if (!waiting(to))
        return false;
    if (to->deaf) {
        to->out.size = to->piped = 0;
        return true;
    }
    if (to == &connection->job)
        return side_write(to, SIZE_MAX) || to->deaf;
    if (to->fd < 0 && !connection_dial(connection))
        return to->ended = to->deaf = true;
    report_strays(connection);
    return give_to_server(connection);
}

static bool step(struct connection *connection)
{
    struct side *job = &connection->job, *server = &connection->server;
    job->waits_for = server->waits_for = 0;
    bool moved = take_from(connection, job, server);
    if (!waiting(server))
        exchange_from_job(&connection->exchange, &job->in, &server->out);
    moved |= give(connection, server);
    moved |= take_from(connection, server, job);
    if (!job->piped)
        exchange_from_server(&connection->exchange, &server->in, server->ended && !server->reset,
                             &job->out);
    moved |= give(connection, job);
    /* The replies may have made room for requests that were waiting. */
    if (job->in.size && !waiting(server)) {
        exchange_from_job(&connection->exchange, &job->in, &server->out);
        moved |= waiting(server) > 0;
    }
    return moved;
}

/* Passes on each side's end once all before it has gone. Returns whether the relay goes on. */
static bool settle(struct connection *connection, bool *clean)
{
    struct side *job = &connection->job, *server = &connection->server;
    struct exchange *exchange = &connection->exchange;
    bool objected = exchange->objection.refusal != REFUSAL_NONE;
    bool over =
        server->ended || exchange->broken || (objected && !exchange_awaits_server(exchange));
    bool pending = job->in.size && exchange_awaits_server(exchange);
    if (job->ended && !job->reset && !pending && !waiting(server) && server->fd >= 0 &&
        !server->deaf && !server->tls)
        side_finish_writing(server, job);
    if (over && !waiting(job) && !job->deaf && !connection->concluded) {
        connection->concluded = true;
        *clean = !exchange->broken && !server->reset &&
                 (!objected || exchange_explain(exchange, &job->out));
        return *clean;
    }
    if (connection->concluded && !waiting(job) && !job->deaf)
        side_finish_writing(job, server);
    /* The server has stopped listening, and the job must learn that as it would from the server. */
    if (connection->concluded && job->deaf && server->deaf && !job->ended && !objected)
        return *clean = false;
    bool job_done = job->ended && !pending && !waiting(server);
    if (job->reset || (job->deaf && !connection->concluded))
        return waiting(server) && !server->deaf;
    return !job_done ||
           (server->fd >= 0 && !job->deaf &&
            (!server->tls || waiting(job) || exchange_awaits_server(exchange))) ||
           waiting(job);
}

static bool awaits_greeting(const struct connection *connection)
{
    const struct route *route = &connection->route;
    return connection->server.fd < 0 && !connection->server.ended && !route->treatment.ends_tls &&
           !connection->job.in.size && route->port != 80 && route->port != 443 &&
           !connection->concluded;
}

/* An idle connection holds no buffers. */
static bool rest(struct connection *connection)
{
    struct side *sides[] = { &connection->job, &connection->server };
    struct pollfd waits[3] = { [2] = { connection->stop_fd, POLLIN, 0 } };
    for (int i = 0; i < 2; i++)
        waits[i] =
            (struct pollfd){ sides[i]->waits_for ? sides[i]->fd : -1, sides[i]->waits_for, 0 };
    bool greeting = awaits_greeting(connection);
    int ready = poll(waits, 3, SERVER_FIRST_MS);
    if (!ready && greeting)
        return connection_dial(connection) ||
               (connection->server.ended = connection->server.deaf = true);
    for (int i = 0; !ready && i < 2; i++) {
        if (!sides[i]->in.size)
            buffer_free(&sides[i]->in);
        if (!sides[i]->out.size)
            buffer_free(&sides[i]->out);
    }
    bool leaving = connection->concluded && connection->exchange.objection.refusal;
    if (!ready)
        ready = poll(waits, 3, leaving ? LEAVING_MS : IDLE_MS);
    return ready > 0 && !waits[2].revents;
}

static void note_stall(struct connection *connection, bool is_stalled)
{
    if (is_stalled != connection->is_stalled)
        __atomic_add_fetch(&broker_stalled, is_stalled ? 1 : -1U, __ATOMIC_RELEASE);
    connection->is_stalled = is_stalled;
}

static bool relay_to_end(struct connection *connection)
{
    const struct side *server = &connection->server;
    for (bool clean = true;;) {
        bool concluded = connection->concluded, moved = step(connection);
        note_stall(connection, server->fd >= 0 && !server->deaf && waiting(server));
        if (awaits_greeting(connection) && connection->job.ended && !connection->job.reset &&
            !connection_dial(connection))
            return false;
        if (!settle(connection, &clean))
            return clean;
        if (!moved && concluded == connection->concluded && !rest(connection))
            return connection->concluded && clean;
    }
}

bool relay(struct connection *connection)
{
    bool clean = relay_to_end(connection);
    note_stall(connection, false);
    return clean;
}
