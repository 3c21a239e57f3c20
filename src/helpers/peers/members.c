#include "helpers/peers/members.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/thread.h"

#define STEP_S 5
/* A machine that has died says nothing, and may stay listed for minutes. */
#define GONE_AFTER_MS 30000

struct member {
    struct peer_address address;
    replica_name name;
    bool is_listed, answers, was_tried, is_being_greeted, is_stranger;
    uint64_t silent_since_ms; /* 0 unless it neither answers nor refuses */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct member) members;

socklen_t peer_address_to_socket(const struct peer_address *peer, struct sockaddr_storage *out)
{
    return address_to_socket(&peer->address, (uint16_t)(peer->port[0] << 8 | peer->port[1]), out);
}

struct endpoint_text peer_address_format(const struct peer_address *peer)
{
    return endpoint_format(address_format(&peer->address).text,
                           (uint16_t)(peer->port[0] << 8 | peer->port[1]));
}

void peer_socket_tune(int fd)
{
    static const int options[][3] = {
        { IPPROTO_TCP, TCP_NODELAY, 1 },       { SOL_SOCKET, SO_KEEPALIVE, 1 },
        { IPPROTO_TCP, TCP_KEEPIDLE, STEP_S }, { IPPROTO_TCP, TCP_KEEPINTVL, STEP_S },
        { IPPROTO_TCP, TCP_KEEPCNT, 5 },
    };
    struct timeval patience = { STEP_S };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

/* This and the next two are called under the lock. */
static struct member *find(replica_name name)
{
    VECTOR_EACH (member, &members)
        if (member->name == name)
            return member;
    return NULL;
}

/* NULL for this replica itself, and for one too many. */
static struct member *enrol(const struct peer_address *address)
{
    VECTOR_EACH (member, &members)
        if (memcmp(&member->address, address, sizeof(*address)) == 0)
            return member;
    if (memcmp(address, &self.own, sizeof(*address)) == 0 || members.count == MOST_REPLICAS)
        return NULL;
    struct member *added = VECTOR_ADD(&members);
    *added = (struct member){ *address, name_of_replica(&self.key, address) };
    return added;
}

static enum peer_state state_of(const struct member *member)
{
    if (!member || member->answers)
        return member ? PEER_ANSWERS : PEER_GONE;
    return member->silent_since_ms && clock_steady_ms() - member->silent_since_ms < GONE_AFTER_MS
               ? PEER_SILENT
               : PEER_GONE;
}

static enum peer_state note(replica_name name, enum handshake outcome, bool was_refused)
{
    HOLD(&lock);
    struct member *member = find(name);
    if (!member)
        return PEER_GONE;
    if (outcome == HANDSHAKE_STRANGER && !member->is_stranger)
        fprintf(stderr,
                "cordon: %s does not show this --peer-key-file's key, and gets no request\n",
                peer_address_format(&member->address).text);
    member->is_stranger = outcome == HANDSHAKE_STRANGER;
    member->answers = outcome == HANDSHAKE_DONE;
    member->was_tried = true;
    if (outcome != HANDSHAKE_CUT || was_refused)
        member->silent_since_ms = 0;
    else if (!member->silent_since_ms)
        member->silent_since_ms = clock_steady_ms();
    return state_of(member);
}

static int dial(const struct member *member, bool has_request, enum peer_state *state)
{
    struct sockaddr_storage where;
    socklen_t size = peer_address_to_socket(&member->address, &where);
    AUTO_CLOSE int fd = socket(where.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    peer_socket_tune(fd);
    bool is_connected = connect(fd, (struct sockaddr *)&where, size) == 0;
    bool was_refused = !is_connected && errno == ECONNREFUSED;
    enum handshake outcome =
        is_connected ? handshake_offer(fd, &self, &member->address, has_request) : HANDSHAKE_CUT;
    /* It hangs up once it has taken note. */
    if (outcome == HANDSHAKE_DONE && !has_request)
        recv(fd, &(char){ 0 }, 1, 0);
    *state = note(member->name, outcome, was_refused);
    return outcome == HANDSHAKE_DONE ? take_fd(&fd) : -1;
}

static void *greet(void *copy)
{
    AUTO_FREE struct member *greeted = copy;
    enum peer_state state;
    AUTO_CLOSE int fd = dial(greeted, false, &state);
    HOLD(&lock);
    struct member *member = find(greeted->name);
    member->is_being_greeted = false;
    if (state == PEER_GONE && !member->is_listed)
        *member = members.items[--members.count];
    return NULL;
}

void members_tend(const struct peer_addresses *listed)
{
    HOLD(&lock);
    VECTOR_EACH (member, &members)
        member->is_listed = false;
    VECTOR_EACH (address, listed) {
        struct member *member = enrol(address);
        if (member)
            member->is_listed = true;
    }
    VECTOR_EACH (member, &members) {
        if (member->is_being_greeted || (member->answers && member->is_listed))
            continue;
        struct member *copy = xcalloc(1, sizeof(*copy));
        *copy = *member;
        if (!(member->is_being_greeted = thread_start(greet, copy, PEER_STACK)))
            free(copy);
    }
}

bool members_are_all_tried(void)
{
    HOLD(&lock);
    VECTOR_EACH (member, &members)
        if (!member->was_tried)
            return false;
    return true;
}

void members_note_greeting(const struct peer_address *from)
{
    HOLD(&lock);
    struct member *member = enrol(from);
    if (!member)
        return;
    member->answers = member->was_tried = true;
    member->silent_since_ms = 0;
}

void members_list(struct peer_list *list)
{
    HOLD(&lock);
    list->count = list->silent = 0;
    VECTOR_EACH (member, &members) {
        list->silent += state_of(member) == PEER_SILENT;
        if (member->answers)
            list->names[list->count++] = member->name;
    }
}

/* Nobody waits for one that is silent, since it is greeted again and again. */
static bool is_worth_trying(replica_name name, struct member *copy, enum peer_state *state)
{
    HOLD(&lock);
    const struct member *member = find(name);
    *state = state_of(member);
    if (member)
        *copy = *member;
    return member && !member->silent_since_ms;
}

int members_connect(replica_name name, enum peer_state *state)
{
    struct member member;
    return is_worth_trying(name, &member, state) ? dial(&member, true, state) : -1;
}
