/* cordon serve. This process holds the keys and the ceiling, starts sandboxes, and passes requests
 * on to them. All that faces the network is in cordon-http: see helpers/http/protocol.h. */
#pragma once

#include "base/formats/digest.h"
#include "base/host/address.h"
#include "front/common/spares.h"
#include "helpers/http/protocol.h"
#include "supervisor/plan/request.h"

struct server_key {
    struct digest_text digest; /* which is also the owner of its sandboxes */
    uint64_t quota;            /* of sandboxes at once; 0 if the file gives none */
};

struct keys {
    VECTOR(struct server_key) all;
    char *first; /* the key itself */
};

struct listener_address {
    struct address address;
    uint16_t port;
};

/* A name or an address of --peers. */
struct peer_source {
    char host[HOST_SIZE];
    uint16_t port;
};

struct serving {
    struct request *request; /* with the profile and the templates, the ceiling */
    struct strings templates;
    struct state state;
    struct keys keys;
    struct strings key_files;         /* canonical */
    VECTOR(struct peer_source) peers; /* none if the server is alone */
    struct digest_text peer_key;
    struct listener_address where;
    uint64_t spares;    /* how many sandboxes to keep prepared */
    uint64_t reaped_ms; /* when a new sandbox last looked for orphans */
};

/* keys.c. With no `path`, the key is the state folder's, which is made if it is missing. */
int keys_load(const char *path, const struct state *state, struct keys *keys, struct error *err);
int keys_parse(const struct buffer *text, struct keys *keys, struct error *err);
void keys_free(struct keys *keys);
/* So that no sandbox is given it. */
void serving_note_key_file(struct serving *serving, const char *path);

/* listener.c: takes ADDRESS:PORT, and returns the socket. Port 0 is any that is free. */
int listener_open(const char *given, struct listener_address *where, struct error *err);

/* plans.c: the plan for the details of an ORDER_CREATE, which may be NULL.
 * Free the plan after a failure too. */
int plan_for_order(const struct serving *serving, const json_t *details, struct plan *plan,
                   struct error *err);
/* The same for verify, whose probes are jobs of one command. */
int plan_for_verify(const struct serving *serving, const char *template, struct plan *plan,
                    struct error *err);
/* Appends NAME=VALUE for each of a client's, if a job may have them. */
int variables_of_order(const json_t *details, struct strings *variables, struct error *err);

/* orders.c */
struct received_order {
    struct server_order order;
    json_t *details;
    int answer_fd;
    struct message_fds streams;
    const struct serving *serving;
    struct sandbox *spare; /* prepared for it; or NULL */
};

/* Takes the descriptors. False if the order breaks the protocol. Free it in both cases. */
bool order_read(struct received_order *received, struct message_fds *fds);
/* Whether it may wait, and so needs a process of its own. */
bool order_is_slow(const struct received_order *received);
void order_carry_out(struct received_order *received, bool reaped_lately);
/* Hands an ORDER_CREATE to a worker that has prepared its sandbox, if there is one. */
bool order_give_to_spare(const struct received_order *received, struct spares *spares,
                         struct worker *worker);
/* That worker's work. */
int order_await(const struct serving *serving, const struct spare *spare, int signal_fd);
void order_refuse(const struct received_order *received, const struct error *err);
void order_free(struct received_order *received);

/* replica.c */
int replica_configure(struct serving *serving, const struct strings *peers, const char *key_file,
                      struct error *err);
int replica_verify(const struct serving *serving, struct error *err);
/* Waits until the others know of this one, and adds its name to the settings of cordon-http.
 * Returns the socket for that. */
int replica_join(const struct serving *serving, json_t *settings, struct error *err);

/* controller.c: takes the listener and that socket, or -1, and returns when the server has ended.
 */
int controller_run(struct serving *serving, int listener_fd, int peers_fd, const json_t *settings,
                   void (*announce)(const struct serving *serving), struct error *err);
