/* How two replicas show each other that they hold the key, before any request passes. Each proof
 * covers a fresh number from both sides and both addresses, so it cannot be replayed, and a
 * stranger at a replica's old address cannot pass on another's. Every message has a fixed size. */
#pragma once

#include "base/formats/digest.h"
#include "base/host/address.h"
#include "helpers/peers/protocol.h"

/* Where a replica listens for the others. */
struct peer_address {
    struct address address;
    uint8_t port[2]; /* the high byte first */
};

struct peer_hello {
    uint8_t version, has_request; /* with no request, it only makes itself known */
    struct peer_address from;
    uint8_t nonce[16];
};

struct peer_identity {
    struct digest key;
    struct peer_address own;
};

enum handshake {
    HANDSHAKE_CUT,
    HANDSHAKE_STRANGER,
    HANDSHAKE_DONE,
};

/* The socket's own timeouts bound both. */
enum handshake handshake_offer(int fd, const struct peer_identity *self,
                               const struct peer_address *dialled, bool has_request);
enum handshake handshake_accept(int fd, const struct peer_identity *self, struct peer_hello *hello);
/* It tells a client nothing of the address. */
replica_name name_of_replica(const struct digest *key, const struct peer_address *address);
