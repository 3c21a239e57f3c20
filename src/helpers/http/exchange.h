/* One request and its reply. A handler sets the reply and returns 0, or refuses and returns -1. */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"
#include "helpers/http/server.h"

#define ENVD_PORT 49983
#define CODE_PORT 49999
/* Clients choose what they send by this. It is the first version that has all that is served. */
#define ENVD_VERSION "0.6.4"
#define KEEPALIVE_MS 20000
#define NO_PAUSE_WITHOUT_MEMORY                                                                    \
    "cordon does not support this: a pause freezes a sandbox, and always keeps its processes"

/* What a request must show. */
enum access {
    ACCESS_KEY,
    ACCESS_OPEN,
    ACCESS_TOKEN,     /* the sandbox's access token */
    ACCESS_SIGNATURE, /* that, or a signature made with it */
    ACCESS_TRAFFIC,   /* that, or the sandbox's traffic token */
    ACCESS_PORT,      /* one of those, or the secret in its host name */
};

/* How a body and an error are written. */
enum dialect {
    DIALECT_REST,
    DIALECT_UNARY, /* this and the next are Connect's */
    DIALECT_STREAM,
};

struct exchange;

/* For a body that is passed on as it comes. */
struct body_reader {
    int (*begin)(struct exchange *exchange);
    int (*take)(struct exchange *exchange, const char *data, size_t size);
};

struct route {
    const char *method;  /* NULL for any */
    const char *pattern; /* a * stands for one part, and a last ** for the rest */
    int (*answer)(struct exchange *exchange);
    enum access access;
    enum dialect dialect;
    const struct body_reader *reader; /* NULL for a body of JSON */
};

struct exchange {
    struct MHD_Connection *http;
    struct connection *connection;
    int client_fd;
    char *target; /* as it was sent */
    const char *method, *path;
    const struct route *route;
    char *parameter; /* what the pattern's first * stood for */
    uint16_t port;   /* of the sandbox that it is aimed at; or 0 */
    uint32_t key;
    struct hosted *box;
    bool has_begun, is_admitted;
    bool is_from_replica;    /* and so is never sent on */
    struct route forwarding; /* `route`, once the request goes to another replica */
    uint64_t received, most_received, dropped;
    struct buffer body;
    size_t charged;
    struct share *counted; /* once it is admitted */
    json_t *json;

    void *state; /* the handler's, until the exchange is over */
    void (*free_state)(void *state);

    unsigned status;
    struct MHD_Response *response;
    /* Appends the next piece of a reply that streams. 1 to go on, 0 at its end, -1 to break it off.
     */
    int (*next_piece)(struct exchange *exchange, struct buffer *piece);
    struct buffer piece; /* or the body of a refusal */
    size_t piece_sent;
    int piece_result;
};

/* exchange.c: notes that it now holds this much memory, if its key has room for that. */
bool exchange_may_hold(struct exchange *exchange, size_t bytes);
/* The same, but it refuses. */
int exchange_charge(struct exchange *exchange, size_t bytes);
/* The same as it adds to `body`. */
int exchange_buffer(struct exchange *exchange, const char *data, size_t size);
/* Makes this text the exchange's `json`, which is an object. */
int exchange_parse(struct exchange *exchange, const char *text, size_t size);

/* replies.c */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_query(const struct exchange *exchange, const char *name);
bool exchange_client_left(const struct exchange *exchange);
/* Gives the exchange a zeroed state of this size, which it passes to `free_state` and then frees.
 */
void *exchange_keep(struct exchange *exchange, size_t size, void (*free_state)(void *state));
/* Takes the response. */
int reply_with(struct exchange *exchange, unsigned status, struct MHD_Response *response);
int reply_bytes(struct exchange *exchange, unsigned status, const char *type,
                const struct buffer *bytes);
/* Takes the value. With NULL there is no body. */
int reply_json(struct exchange *exchange, unsigned status, json_t *value);
/* `size` may be MHD_SIZE_UNKNOWN, and `type` NULL. */
int reply_stream(struct exchange *exchange, unsigned status, const char *type, uint64_t size,
                 int (*next_piece)(struct exchange *exchange, struct buffer *piece));
/* Both append one read, and return as `next_piece` does. The second fails if the client leaves. */
int read_piece(int fd, struct buffer *piece, size_t most);
int exchange_receive(const struct exchange *exchange, int fd, struct buffer *piece);
void reply_refusal(struct exchange *exchange, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define refuse(...) (reply_refusal(__VA_ARGS__), error_result())
/* With the status that fits the error's code, or its errno. */
int refuse_error(struct exchange *exchange, const struct error *err);
int refuse_as_gone(struct exchange *exchange, const char *id);
unsigned status_of_errno(int number);
/* Connect's streams. The first takes the message; the last has no error if `status` is 200. */
#define STREAM_TYPE "application/connect+json"
void stream_add(struct buffer *out, json_t *message);
void stream_end(struct buffer *out, unsigned status, const char *message);
/* Connect-Timeout-Ms, or else as long as a sandbox can live. */
uint64_t exchange_timeout_ms(const struct exchange *exchange);
/* Refuses a field that is there, not null, and of another type. An object must hold only strings
 * if `type` is JSON_OBJECT, JSON_REAL stands for any number, and JSON_TRUE for both truth values.
 * No string may hold a NUL. */
int need_type(struct exchange *exchange, const json_t *object, const char *key, json_type type);

/* routes.c: the route for the exchange's method, path and port. It sets `parameter`. */
const struct route *route_find(struct exchange *exchange);
/* access.c: finds the route, and the key or the sandbox. */
int exchange_admit(struct exchange *exchange);
bool holds_server_key(const char *header_name, const char *value);
/* For a route with a key: the sandbox that the parameter names. */
int exchange_find_sandbox(struct exchange *exchange);

/* create.c */
int answer_create(struct exchange *exchange);
/* What a client needs to use the sandbox. */
json_t *connection_json(const struct hosted *box);
int read_timeout(struct exchange *exchange, const char *key, uint64_t *timeout_ms);

/* lifecycle.c */
int answer_kill(struct exchange *exchange);
int answer_timeout(struct exchange *exchange);
int answer_refresh(struct exchange *exchange);
int answer_pause(struct exchange *exchange);
int answer_connect(struct exchange *exchange);
int answer_usage(struct exchange *exchange);

/* listing.c */
int answer_info(struct exchange *exchange);
int answer_list(struct exchange *exchange);

/* own_routes.c */
int answer_health(struct exchange *exchange);
int answer_metrics(struct exchange *exchange);
int answer_openapi(struct exchange *exchange);
int answer_record(struct exchange *exchange);
int answer_cleanup(struct exchange *exchange);

/* processes.c and process_input.c */
int answer_process_start(struct exchange *exchange);
int answer_process_connect(struct exchange *exchange);
int answer_process_list(struct exchange *exchange);
int answer_process_signal(struct exchange *exchange);
int answer_process_resize(struct exchange *exchange);
int answer_input(struct exchange *exchange);
int answer_input_end(struct exchange *exchange);
int answer_input_stream(struct exchange *exchange);
extern const struct body_reader input_reader;

/* filesystem.c, watch.c, upload.c and download.c */
int answer_stat(struct exchange *exchange);
int answer_make_folder(struct exchange *exchange);
int answer_move(struct exchange *exchange);
int answer_list_folder(struct exchange *exchange);
int answer_remove(struct exchange *exchange);
int answer_watch(struct exchange *exchange);
int answer_watcher_create(struct exchange *exchange);
int answer_watcher_events(struct exchange *exchange);
int answer_watcher_remove(struct exchange *exchange);
int answer_upload(struct exchange *exchange);
extern const struct body_reader upload_reader;
int answer_download(struct exchange *exchange);

/* code.c */
int answer_execute(struct exchange *exchange);
int answer_context_list(struct exchange *exchange);
int answer_context_create(struct exchange *exchange);
int answer_context_end(struct exchange *exchange);

/* ports.c */
int answer_port(struct exchange *exchange);
extern const struct body_reader port_reader;

/* run_code.c */
int answer_run_code(struct exchange *exchange);
