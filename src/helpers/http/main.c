/* cordon-http: the half of `cordon serve` that faces the network. It confines itself before it
 * reads a byte of it, and from then on can open no file and connect to nothing. */
#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "helpers/http/server.h"

/* Most of it is threads' stacks, which are hardly touched. */
#define MOST_MEMORY (4 * GIB)
#define TICK_MS 100
/* A client between two requests of one task is not yet done. */
#define QUIET_MS 3000
/* A guest that is starting may take two minutes before it can be ended. */
#define ENDING_MS 150000

struct server server = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static bool read_settings(void)
{
    static json_t *settings;
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_all(HTTP_SETTINGS_FD, LONGEST_ORDER_DETAILS, &text) < 0 ||
        !(settings = json_loadb(text.data, text.size, 0, NULL)))
        return false;
    size_t index;
    const json_t *key;
    json_array_foreach (json_object_get(settings, "keys"), index, key) {
        struct client_key *added = VECTOR_ADD(&server.keys);
        added->quota = (uint64_t)json_count(key, "quota");
        if (!digest_parse_hex(json_field(key, "digest"), &added->digest))
            return false;
    }
    server.capacity = (uint64_t)json_count(settings, "capacity");
    shares_divide(
        (const uint64_t[]){ [SHARED_REQUESTS] = MOST_CONNECTIONS,
                            [SHARED_MEMORY] = MOST_BUFFERED,
                            [SHARED_LONG_CALLS] = MOST_LONG_CALLS_IN_ALL,
                            [SHARED_STARTS] = MOST_STARTS,
                            [SHARED_RUNS] = (uint64_t)json_count(settings, "run_slots") });
    server.drain_ms = (uint64_t)json_count(settings, "drain_ms");
    server.replica = (replica_name)json_count(settings, "replica");
    server.domain = json_field(settings, "domain");
    return close(HTTP_SETTINGS_FD) == 0;
}

/* Returns when every sandbox is to end. */
static uint64_t hear_controller(void)
{
    char word = 0;
    if (message_receive(HTTP_CONTROL_FD, &word, sizeof(word), NULL) <= 0)
        _exit(2);
    server.is_draining = true;
    server.active_ms = clock_steady_ms();
    return server.active_ms + (word == HTTP_DRAIN ? server.drain_ms : 0);
}

static void take_replica(void)
{
    replica_name name;
    struct message_fds given = { .count = 0 };
    if (!message_receive(HTTP_PEERS_FD, &name, sizeof(name), &given))
        _exit(HTTP_LOST_PEERS);
    if (given.count)
        exchanges_adopt(given.fds[0]);
}

static int keep_watch(void)
{
    for (uint64_t stop_at = UINT64_MAX, tick_at = 0;;) {
        struct epoll_event events[64];
        int count = epoll_wait(server.watch_fd, events, ARRAY_LEN(events), TICK_MS);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &server)
                take_replica();
            else if (events[i].data.ptr)
                hosted_note_hang_up(events[i].data.ptr);
            else
                stop_at = hear_controller();
        }
        uint64_t now = clock_steady_ms();
        if (now < tick_at && !server.is_draining)
            continue;
        tick_at = now + TICK_MS;
        connections_expire();
        bool is_quiet = server.is_draining && !share_used(&server.shared[SHARED_REQUESTS]);
        bool stays_quiet = is_quiet && now >= server.active_ms + QUIET_MS;
        /* While a replica is replaced the service goes on, and so do its clients' sandboxes. It may
         * also be sent new clients for a moment. */
        if (server.replica && now < stop_at)
            is_quiet = stays_quiet;
        else if (stays_quiet && stop_at > now)
            stop_at = now;
        size_t left = sandboxes_expire(now >= stop_at);
        if (!left && (is_quiet || (now >= stop_at && now - stop_at > QUIET_MS)))
            return server.counters.unproved != 0;
        if (now >= stop_at && now - stop_at > ENDING_MS)
            return 1;
    }
}

int main(void)
{
    struct error err;
    size_t seed = 0;
    char ready = HTTP_READY;
    signal(SIGPIPE, SIG_IGN);
    /* Otherwise each thread keeps what its largest request took. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
        _exit(2);
    json_object_seed(seed);
    if (!read_settings() || helper_confine(&filter_http, MOST_MEMORY, &err) < 0 ||
        (server.watch_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        epoll_ctl(server.watch_fd, EPOLL_CTL_ADD, HTTP_CONTROL_FD,
                  &(struct epoll_event){ .events = EPOLLIN }) < 0 ||
        (server.replica && epoll_ctl(server.watch_fd, EPOLL_CTL_ADD, HTTP_PEERS_FD,
                                     &(struct epoll_event){ EPOLLIN, { &server } }) < 0) ||
        !exchanges_start(HTTP_LISTENER_FD) ||
        message_send(HTTP_CONTROL_FD, &ready, sizeof(ready), NULL) < 0)
        _exit(2);
    _exit(keep_watch());
}
