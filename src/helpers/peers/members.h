/* The other replicas: those that the name service lists, and those that have shown the key. A name
 * service lags, so one that answers stays known while it is not listed. */
#pragma once

#include "helpers/peers/handshake.h"

#define PEER_STACK ((size_t)128 << 10)

extern struct peer_identity self;

struct peer_addresses {
    struct peer_address *items;
    size_t count, capacity;
};

/* Takes the listing as it is now, and greets each member that is new, in doubt or not listed. */
void members_tend(const struct peer_addresses *listed);
bool members_are_all_tried(void);
void members_note_greeting(const struct peer_address *from);
void members_list(struct peer_list *list);
/* A connection to that replica, which has shown the key; or -1. */
int members_connect(replica_name name, enum peer_state *state);

socklen_t peer_address_to_socket(const struct peer_address *peer, struct sockaddr_storage *out);
struct endpoint_text peer_address_format(const struct peer_address *peer);
/* Bounds each step of a handshake, and finds a machine that vanishes later. */
void peer_socket_tune(int fd);
