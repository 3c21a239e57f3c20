/* cordon-http: what its threads share. Each connection has a thread, in which a handler may wait.
 * The main thread keeps the deadlines, and notices when a sandbox has ended. */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/formats/digest.h"
#include "base/thread.h"
#include "base/units.h"
#include "helpers/http/names.h"
#include "helpers/http/protocol.h"

/* The limits that the manual states. */
#define MOST_CONNECTIONS 2048
#define LONGEST_HEAD (32 * KIB)
#define LONGEST_BODY (32 * MIB) /* but for a file, or a request to a sandbox's port */
#define MOST_VALUES 20000       /* in a body of JSON */
#define MOST_BUFFERED (512 * MIB)
#define HEAD_MS 10000    /* from a new connection to its first request that has a key */
#define IDLE_MS 120000   /* between requests */
#define STALLED_MS 60000 /* in a body, either way */
/* A session takes 64 requests at once, and short ones need room too. */
#define MOST_LONG_CALLS 48
#define MOST_SHORT_CALLS 12
#define MOST_VISITORS 512 /* requests to one sandbox's ports */
#define MOST_STARTS 32
#define MOST_LONG_CALLS_IN_ALL 4096

#define THREAD_STACK (256 * KIB)

/* A secret of 128 bits, in hex. */
struct token {
    char text[33];
};

/* An amount that is taken and given back, as a part of `whole` if that is not NULL. */
struct share {
    uint64_t most;
    struct share *whole;
    uint64_t used;
};

enum shared {
    SHARED_REQUESTS,
    SHARED_MEMORY,
    SHARED_LONG_CALLS,
    SHARED_STARTS, /* of sandboxes */
    SHARED_RUNS,
    SHARED_COUNT,
};

struct client_key {
    struct digest digest;
    uint64_t quota, used; /* of sandboxes */
    struct share shares[SHARED_COUNT];
};

enum hosted_state {
    HOSTED_ENDING,
    HOSTED_RUNNING,
    HOSTED_PAUSED,
    HOSTED_GONE,
};

/* A sandbox. The server's lock guards all from `references` on. */
struct hosted {
    struct job_id id;
    uint32_t key;
    int lifeline_fd;
    struct limits limits;
    uint64_t started_ms;
    struct token access_token, traffic_token, host_token;
    json_t *asked;   /* the parts of the create request that are shown again */
    bool is_for_run; /* POST /run_code has it to itself */
    pthread_mutex_t pausing;
    struct share long_calls, short_calls, visitors, downloads;
    struct sandbox_name name;

    unsigned references;
    enum hosted_state state;
    uint64_t ends_ms, timeout_ms;
    struct error unproved; /* once it is gone: empty, or why that is not certain */
    VECTOR(struct process *) processes;
    VECTOR(struct watcher *) watchers;
    json_t *contexts, *samples;
    uint64_t sampled_ms, sampled_cpu_ms;
};

struct counters {
    atomic_ullong created, refused, unproved, commands, runs, held, forwards, replies[6];
};

struct server {
    VECTOR(struct client_key) keys;
    uint64_t capacity, drain_ms;
    struct share shared[SHARED_COUNT];
    const char *domain;
    replica_name replica; /* 0 if the server is alone */
    int watch_fd;         /* epoll, for the lifelines */
    struct counters counters;
    atomic_bool is_draining;
    atomic_uint running_code; /* sandboxes of POST /run_code */
    atomic_ullong active_ms;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    VECTOR(struct hosted *) sandboxes;
    uint64_t used;
};

extern struct server server;

/* shares.c */
void shares_divide(const uint64_t most[SHARED_COUNT]);
bool share_take(struct share *share, uint64_t amount);
/* Takes one as soon as it is free. False if the client has left first. */
bool share_await(struct share *share, int client_fd);
void share_give(struct share *share, uint64_t amount);
uint64_t share_used(const struct share *share);

/* orders.c. `details` and `streams` may be NULL. Returns the descriptor that the answer has, or 0
 * if it has none; or -1, with the answer's error set. */
int order_send(struct server_order order, const json_t *details, const struct message_fds *streams,
               struct order_answer *answer);
/* A request to the sandbox's session that is answered at once. */
int order_brief(const struct hosted *box, enum request_kind kind, uint64_t number,
                const struct message_fds *streams, struct answer *answer);

/* sandboxes.c */
struct token token_new(void);
/* What returns a sandbox gives a reference, for hosted_release(). */
#define AUTO_HOSTED __attribute__((cleanup(hosted_release)))
/* Starts the sandbox that `wanted` describes: its key, `asked`, `is_for_run` and `timeout_ms`. */
struct hosted *hosted_create(const struct hosted *wanted, const json_t *details, struct error *err);
/* The first that runs or is paused, and of which `fits` is true. That is called under the lock. */
struct hosted *hosted_search(bool (*fits)(const struct hosted *box, const void *context),
                             const void *context);
struct hosted *hosted_find(const char *id);
struct hosted *hosted_hold(struct hosted *box);
void hosted_release(struct hosted **box);
enum hosted_state hosted_state(const struct hosted *box);
/* It ends `timeout_ms` from now, but never after its plan's own timeout. */
void hosted_set_timeout(struct hosted *box, uint64_t timeout_ms, bool may_shorten);
/* 1 if that changed its state, and 0 if it was so already. */
int hosted_pause(struct hosted *box, bool pause, struct error *err);
void hosted_end(struct hosted *box, enum farewell farewell);
/* The same, and waits for the proof that it is gone. */
int hosted_destroy(struct hosted *box, struct error *err);
/* For the main thread. The second returns how many are left. */
void hosted_note_hang_up(struct hosted *box);
size_t sandboxes_expire(bool all);

/* watch.c: for a sandbox that nothing refers to any more. */
void watchers_free(struct hosted *box);

/* connections.c */
struct connection;
struct connection *connection_open(int fd);
void connection_close(struct connection *connection);
/* The client must do its next part within this time; 0 while the server is at work. */
void connection_await(struct connection *connection, uint64_t patience_ms);
/* Notes that it has shown a key, and whether it is in a request now. */
void connection_mark(struct connection *connection, bool is_busy);
size_t connections_count(void);
void connections_expire(void);

/* exchange.c: begins to answer on the socket. */
bool exchanges_start(int listener_fd);
/* Takes a connection from another replica. */
void exchanges_adopt(int fd);
