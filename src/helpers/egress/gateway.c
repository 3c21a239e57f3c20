#include "helpers/egress/gateway.h"

#include <errno.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"
#include "helpers/egress/broker.h"
#include "helpers/egress/dns.h"

/* A wildcard grant covers any number of names, so the table needs a bound. */
#define MOST_NAMES 4096
#define STACK_SIZE ((size_t)256 << 10)
#define MOST_IDLE 16

static void refuse(const char *host, uint16_t port, enum refusal refusal)
{
    struct egress_event event = { .time_ms = clock_wall_ms(),
                                  .port = port,
                                  .objection = { refusal, "" } };
    snprintf(event.host, sizeof(event.host), "%s", host);
    broker_report(&event);
}

void gateway_grant(struct gateway *gateway, const struct late_grant *grant)
{
    struct rules *rules = xcalloc(1, sizeof(*rules));
    rules->secrets = gateway->rules.secrets;
    rules_add_host(rules, grant->host, grant->port);
    *VECTOR_ADD(&gateway->later) = rules;
}

static bool knows(const struct gateway *gateway, const char *host)
{
    VECTOR_EACH (later, &gateway->later)
        if (rules_know(*later, host))
            return true;
    return rules_know(&gateway->rules, host);
}

/* The first rules that grant it count, so no later grant widens a narrowed one. */
static struct route route_to(struct gateway *gateway, const char *host, uint16_t port)
{
    struct route route = { &gateway->rules, host, port,
                           rules_treatment(&gateway->rules, host, port) };
    VECTOR_EACH (later, &gateway->later)
        if (!route.treatment.granted)
            route = (struct route){ *later, host, port, rules_treatment(*later, host, port) };
    return route;
}

static uint32_t stand_in_for(struct gateway *gateway, const char *host)
{
    size_t index = 0;
    while (index < gateway->names.count && strcmp(gateway->names.items[index], host) != 0)
        index++;
    if (index == MOST_NAMES)
        return 0;
    if (index == gateway->names.count)
        strings_add(&gateway->names, host);
    return STAND_IN_NETWORK + (uint32_t)index + 1;
}

bool gateway_answer(struct gateway *gateway, int resolver)
{
    uint8_t packet[DNS_LONGEST];
    struct sockaddr_storage asker;
    socklen_t asker_size = sizeof(asker);
    struct dns_query query;
    ssize_t size = recvfrom(resolver, packet, sizeof(packet), MSG_DONTWAIT,
                            (struct sockaddr *)&asker, &asker_size);
    if (size < 0 || !dns_read_query(packet, (size_t)size, &query))
        return size >= 0;
    bool known = *query.host && knows(gateway, query.host);
    uint32_t stand_in = known ? stand_in_for(gateway, query.host) : 0;
    /* Clients send AAAA queries and reverse look-ups unasked, so those are not reported. */
    if (!stand_in && *query.host && query.type != DNS_TYPE_AAAA && !ends_with(query.host, ".arpa"))
        refuse(query.host, 0, known ? REFUSAL_TOO_MANY : REFUSAL_NOT_GRANTED);
    sendto(resolver, packet, dns_write_answer(packet, &query, stand_in), MSG_DONTWAIT,
           (struct sockaddr *)&asker, asker_size);
    return true;
}

/* What the job meant by an address: a name that it looked up, localhost, or the address itself. */
static void name_destination(const struct gateway *gateway, const struct address *address,
                             uint16_t port, char host[HOST_SIZE])
{
    struct cursor last = { address->bytes + 12, 4, false };
    size_t index = cursor_number(&last, 4) - STAND_IN_NETWORK - 1;
    snprintf(host, HOST_SIZE, "%s", address_format(address).text);
    if (address_is_v4(address) && index < gateway->names.count)
        snprintf(host, HOST_SIZE, "%s", gateway->names.items[index]);
    else if (strcmp(host, "127.0.0.1") == 0 &&
             rules_treatment(&gateway->rules, "localhost", port).granted)
        snprintf(host, HOST_SIZE, "localhost");
}

/* Threads for connections. A few that are done wait for the next connection, since making
 * and ending a thread is much of what a short connection costs. */
struct worker {
    void (*run)(void *);
    void *context;
    sem_t called;
};

static pthread_mutex_t idling = PTHREAD_MUTEX_INITIALIZER;
static struct worker *idle[MOST_IDLE];
static size_t idle_count;

static bool await_call(struct worker *worker)
{
    pthread_mutex_lock(&idling);
    bool stays = idle_count < MOST_IDLE;
    if (stays)
        idle[idle_count++] = worker;
    pthread_mutex_unlock(&idling);
    while (stays && sem_wait(&worker->called) < 0 && errno == EINTR)
        continue;
    return stays;
}

static void *work(void *context)
{
    AUTO_FREE struct worker *worker = context;
    do
        worker->run(worker->context);
    while (await_call(worker));
    return NULL;
}

/* Calls run(context) in a thread of its own. False if there is none to be had. */
static bool worker_start(void (*run)(void *), void *context)
{
    pthread_mutex_lock(&idling);
    struct worker *worker = idle_count ? idle[--idle_count] : NULL;
    pthread_mutex_unlock(&idling);
    if (worker) {
        worker->run = run;
        worker->context = context;
        return sem_post(&worker->called) == 0;
    }
    worker = xcalloc(1, sizeof(*worker));
    *worker = (struct worker){ run, context };
    if (sem_init(&worker->called, 0, 0) == 0 && thread_start(work, worker, STACK_SIZE))
        return true;
    free(worker);
    return false;
}

struct connection_thread {
    struct connection connection;
    unsigned *running;
};

static void run_thread(void *context)
{
    AUTO_FREE struct connection_thread *start = context;
    connection_run(&start->connection);
    __atomic_sub_fetch(start->running, 1, __ATOMIC_RELEASE);
}

static bool start_thread(struct gateway *gateway, int fd, struct route route)
{
    struct connection_thread *start = xcalloc(1, sizeof(*start));
    struct connection *connection = &start->connection;
    *connection = (struct connection){
        .event = { .id = ++gateway->last_id, .time_ms = clock_wall_ms(), .port = route.port },
        .route = { route.rules, connection->event.host, route.port, route.treatment },
        .job = { .fd = fd, .pipe = { -1, -1 } },
        .server = { .fd = -1, .pipe = { -1, -1 } },
        .stop_fd = gateway->stop_fd,
    };
    memcpy(connection->event.host, route.host, HOST_SIZE);
    start->running = &gateway->running;
    if (__atomic_add_fetch(&gateway->running, 1, __ATOMIC_RELAXED) <= MOST_CONNECTIONS &&
        worker_start(run_thread, start))
        return true;
    __atomic_sub_fetch(&gateway->running, 1, __ATOMIC_RELAXED);
    free(start);
    return false;
}

bool gateway_accept(struct gateway *gateway, int listener)
{
    struct side job = { .fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
                        .pipe = { -1, -1 } };
    if (job.fd < 0 && (errno == EMFILE || errno == ENFILE))
        sleep_ms(10);
    if (job.fd < 0)
        return errno == ECONNABORTED;
    struct address address = { 0 };
    uint16_t port = 0;
    address_meant_by(job.fd, &address, &port);
    char host[HOST_SIZE] = "";
    name_destination(gateway, &address, port, host);
    struct route route = route_to(gateway, host, port);
    if (route.treatment.granted && start_thread(gateway, job.fd, route))
        return true;
    refuse(host, port, route.treatment.granted ? REFUSAL_TOO_MANY : REFUSAL_NOT_GRANTED);
    side_close(&job, true);
    return true;
}

/* The job's own network refuses these, as nothing listens there. They are only written down. */
bool gateway_note_attempt(struct gateway *gateway, int raw_socket)
{
    uint8_t packet[64];
    ssize_t size = recv(raw_socket, packet, sizeof(packet), MSG_DONTWAIT);
    if (size < 20)
        return size >= 0;
    struct address address = { { [10] = 0xff, [11] = 0xff } };
    memcpy(address.bytes + 12, packet + 16, 4);
    struct cursor cursor = { packet, (size_t)size, false };
    cursor_take(&cursor, (size_t)(packet[0] & 15) * 4 + 2);
    uint16_t port = (uint16_t)cursor_number(&cursor, 2);
    char host[HOST_SIZE];
    name_destination(gateway, &address, port, host);
    bool is_its_own = address_parse(host, &address) && address_is_loopback(&address);
    if (!is_its_own && !route_to(gateway, host, port).treatment.granted)
        refuse(host, port, REFUSAL_NOT_GRANTED);
    return true;
}
