/* cordon-peers: finds the other replicas of a server, and makes and takes the connections between
 * them. It reads no request. */
#include <errno.h>
#include <malloc.h>
#include <netdb.h>
#include <nss.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/message.h"
#include "base/spawn.h"
#include "base/thread.h"
#include "base/units.h"
#include "helpers/peers/members.h"

#define LOOK_EVERY_MS 1000
#define COMPLAIN_AFTER_LOOKS 5
/* Past this, the oldest is cut, so that strangers who say nothing cannot keep a replica out. */
#define MOST_HANDSHAKES 512

struct peer_identity self;

struct visit {
    int fd;
    size_t place;
};

struct order {
    replica_name name;
    int answer_fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Held until cordon-http has been sent this replica's name, which must come first. */
static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
static struct visit *visits[MOST_HANDSHAKES];

static void look_up(const json_t *peers, struct peer_addresses *listed)
{
    size_t index;
    const json_t *peer;
    listed->count = 0;
    json_array_foreach (peers, index, peer) {
        struct addrinfo wanted = { .ai_socktype = SOCK_STREAM }, *found;
        uint16_t port = (uint16_t)json_count(peer, "port"), unused;
        if (getaddrinfo(json_field(peer, "host"), NULL, &wanted, &found) != 0)
            continue;
        for (const struct addrinfo *each = found; each; each = each->ai_next) {
            struct peer_address address = { .port = { (uint8_t)(port >> 8), (uint8_t)port } };
            if (address_from_socket(each->ai_addr, &address.address, &unused))
                *VECTOR_ADD(listed) = address;
        }
        freeaddrinfo(found);
    }
}

/* A replica is listed once for each family of addresses that it has, and must count once. */
static void keep_family(struct peer_addresses *listed, bool is_v4)
{
    size_t kept = 0;
    VECTOR_EACH (each, listed)
        if (address_is_v4(&each->address) == is_v4)
            listed->items[kept++] = *each;
    listed->count = kept;
}

/* This replica is the one of them whose address can be listened on. */
static int listen_as_one_of(struct peer_addresses *listed, int *problem)
{
    bool has_v4 = false;
    VECTOR_EACH (each, listed)
        has_v4 |= address_is_v4(&each->address);
    keep_family(listed, has_v4);
    VECTOR_EACH (each, listed) {
        struct sockaddr_storage where;
        socklen_t size = peer_address_to_socket(each, &where);
        AUTO_CLOSE int fd = socket(where.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        self.own = *each;
        if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
            bind(fd, (struct sockaddr *)&where, size) == 0 && listen(fd, SOMAXCONN) == 0)
            return take_fd(&fd);
        *problem = errno == EADDRNOTAVAIL ? *problem : errno;
    }
    return -1;
}

static int await_listing(const json_t *peers, struct peer_addresses *listed)
{
    for (int looks = 0, problem = 0;; sleep_ms(LOOK_EVERY_MS)) {
        look_up(peers, listed);
        int listener = listen_as_one_of(listed, &problem);
        if (listener >= 0)
            return listener;
        if (problem) {
            fprintf(stderr, "cordon: cannot listen on the port of --peers: %s\n",
                    strerror(problem));
            _exit(2);
        }
        if (++looks == COMPLAIN_AFTER_LOOKS)
            fprintf(stderr,
                    "cordon: waiting until --peers lists an address of this machine; it lists %zu, "
                    "and must name every replica, ready or not\n",
                    listed->count);
    }
}

static void *attend(void *context)
{
    AUTO_FREE struct visit *visit = context;
    AUTO_CLOSE int fd = visit->fd;
    struct peer_hello hello;
    peer_socket_tune(fd);
    enum handshake outcome = handshake_accept(fd, &self, &hello);
    pthread_mutex_lock(&lock);
    if (visits[visit->place] == visit)
        visits[visit->place] = NULL;
    pthread_mutex_unlock(&lock);
    if (outcome != HANDSHAKE_DONE)
        return NULL;
    replica_name name = name_of_replica(&self.key, &hello.from);
    members_note_greeting(&hello.from);
    if (!hello.has_request)
        return NULL;
    HOLD(&joining);
    message_send(PEERS_HTTP_FD, &name, sizeof(name), &(struct message_fds){ { fd }, 1 });
    return NULL;
}

static void *take_visits(void *listener)
{
    for (size_t place = 0;; place = (place + 1) % MOST_HANDSHAKES) {
        int fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0) {
            sleep_ms(10);
            continue;
        }
        HOLD(&lock);
        if (visits[place])
            shutdown(visits[place]->fd, SHUT_RDWR);
        visits[place] = xcalloc(1, sizeof(struct visit));
        *visits[place] = (struct visit){ fd, place };
        if (!thread_start(attend, visits[place], PEER_STACK)) {
            close(fd);
            free(visits[place]);
            visits[place] = NULL;
        }
    }
    return NULL;
}

static void *carry_out(void *context)
{
    AUTO_FREE struct order *order = context;
    AUTO_CLOSE int answer_fd = order->answer_fd;
    struct peer_list list;
    enum peer_state state;
    if (!order->name) {
        members_list(&list);
        message_send(answer_fd, &list,
                     offsetof(struct peer_list, names) + list.count * sizeof(replica_name), NULL);
        return NULL;
    }
    AUTO_CLOSE int fd = members_connect(order->name, &state);
    message_send(answer_fd, &(uint32_t){ state }, sizeof(uint32_t),
                 &(struct message_fds){ { fd }, fd >= 0 });
    return NULL;
}

static void *take_orders(void *unused)
{
    (void)unused;
    replica_name name;
    struct message_fds asker;
    while (message_receive(PEERS_HTTP_FD, &name, sizeof(name), &asker) == sizeof(name) &&
           asker.count == 1) {
        struct order *order = xcalloc(1, sizeof(*order));
        *order = (struct order){ name, asker.fds[0] };
        if (!thread_start(carry_out, order, PEER_STACK))
            carry_out(order);
    }
    _exit(0);
}

/* Of two replicas that have each seen itself listed, the later has seen both, and greets the other.
 * So once that is done, every replica can forward to every one that takes work. */
static _Noreturn void run(const json_t *peers)
{
    static int listener;
    struct peer_addresses listed = { 0 };
    listener = await_listing(peers, &listed);
    replica_name name = name_of_replica(&self.key, &self.own);
    pthread_mutex_lock(&joining);
    if (!thread_start(take_visits, &listener, PEER_STACK))
        _exit(2);
    for (members_tend(&listed); !members_are_all_tried(); sleep_ms(10))
        continue;
    if (message_send(PEERS_HTTP_FD, &name, sizeof(name), NULL) < 0 ||
        !thread_start(take_orders, NULL, PEER_STACK))
        _exit(2);
    pthread_mutex_unlock(&joining);
    for (;;) {
        sleep_ms(LOOK_EVERY_MS);
        look_up(peers, &listed);
        keep_family(&listed, address_is_v4(&self.own.address));
        members_tend(&listed);
    }
}

int main(void)
{
    struct error err;
    AUTO_BUFFER struct buffer text = { 0 };
    /* This machine's other name services are modules that were built for another C library. */
    if (getenv(BUNDLED_LIBC_VARIABLE) && __nss_configure_lookup("hosts", "files dns") < 0)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    mallopt(M_ARENA_MAX, 2);
    if (helper_confine(NULL, 0, &err) < 0 || read_all(PEERS_SETTINGS_FD, MIB, &text) < 0)
        return 2;
    close(PEERS_SETTINGS_FD);
    json_auto_t *settings = json_loadb(text.data, text.size, 0, NULL);
    if (!digest_parse_hex(json_field_or(settings, "key", ""), &self.key))
        return 2;
    run(json_object_get(settings, "peers"));
}
