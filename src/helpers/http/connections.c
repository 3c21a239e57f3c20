/* How long each connection may keep the server waiting. libmicrohttpd's own timeout starts again at
 * each byte, and runs while a handler works, so it would spare a slow client and cut a patient one.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "helpers/http/server.h"

/* A peer that has vanished is found within about two minutes. */
#define PROBE_AFTER_S 60
#define PROBE_EVERY_S 10

struct connection {
    int fd;
    size_t place;
    uint64_t opened_ms;
    atomic_ullong due_ms; /* 0 for never */
    atomic_bool is_known, is_busy;
    bool is_cut;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct connection *) all;
static size_t cut_count;

static void cut(struct connection *connection)
{
    shutdown(connection->fd, SHUT_RDWR);
    connection->is_cut = true;
    cut_count++;
}

/* So that strangers cannot use up the connections, the oldest that has shown no key goes first. */
static void make_room(void)
{
    struct connection *chosen = NULL;
    VECTOR_EACH (each, &all) {
        struct connection *other = *each;
        if (!other->is_cut && !other->is_busy &&
            (!chosen || other->is_known < chosen->is_known ||
             (other->is_known == chosen->is_known && other->opened_ms < chosen->opened_ms)))
            chosen = other;
    }
    if (chosen)
        cut(chosen);
}

struct connection *connection_open(int fd)
{
    static const int options[][3] = {
        { SOL_SOCKET, SO_KEEPALIVE, 1 },
        { IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_S },
        { IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_S },
    };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->fd = fd;
    connection->opened_ms = clock_steady_ms();
    connection->due_ms = connection->opened_ms + HEAD_MS;
    HOLD(&lock);
    if (all.count - cut_count >= MOST_CONNECTIONS)
        make_room();
    connection->place = all.count;
    *VECTOR_ADD(&all) = connection;
    return connection;
}

void connection_close(struct connection *connection)
{
    HOLD(&lock);
    all.items[connection->place] = all.items[--all.count];
    all.items[connection->place]->place = connection->place;
    cut_count -= connection->is_cut;
    free(connection);
}

/* One that has shown no key gets no more time than it started with. */
void connection_await(struct connection *connection, uint64_t patience_ms)
{
    if (connection->is_known)
        connection->due_ms = patience_ms ? clock_steady_ms() + patience_ms : 0;
}

void connection_mark(struct connection *connection, bool is_busy)
{
    connection->is_known = true;
    connection->is_busy = is_busy;
}

size_t connections_count(void)
{
    HOLD(&lock);
    return all.count - cut_count;
}

void connections_expire(void)
{
    uint64_t now = clock_steady_ms();
    HOLD(&lock);
    VECTOR_EACH (each, &all) {
        uint64_t due_ms = (*each)->due_ms;
        if (due_ms && due_ms <= now && !(*each)->is_cut)
            cut(*each);
    }
}
