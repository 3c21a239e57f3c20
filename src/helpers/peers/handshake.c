#include "helpers/peers/handshake.h"

#include <nettle/memops.h>
#include <string.h>
#include <sys/random.h>

#include "base/fd.h"

#define VERSION 1

struct transcript {
    struct peer_hello hello;
    struct peer_address listener;
    uint8_t nonce[16];
};

struct challenge {
    uint8_t nonce[16];
    struct digest proof;
};

/* `use` keeps a proof of one side from serving as the other's. */
static struct digest sign(const struct digest *key, char use, const void *data, size_t size)
{
    AUTO_BUFFER struct buffer message = { 0 };
    buffer_add(&message, &use, 1);
    buffer_add(&message, data, size);
    return digest_keyed(key, message.data, message.size);
}

static bool is_signed(const struct digest *proof, const struct digest *key, char use,
                      const struct transcript *transcript)
{
    struct digest wanted = sign(key, use, transcript, sizeof(*transcript));
    return memeql_sec(proof, &wanted, sizeof(wanted));
}

static bool sends(int fd, const void *data, size_t size)
{
    return send(fd, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool receives(int fd, void *data, size_t size)
{
    return recv(fd, data, size, MSG_WAITALL) == (ssize_t)size;
}

enum handshake handshake_offer(int fd, const struct peer_identity *self,
                               const struct peer_address *dialled, bool has_request)
{
    struct transcript said = { { VERSION, has_request, self->own }, *dialled };
    struct challenge challenge;
    if (getrandom(said.hello.nonce, sizeof(said.hello.nonce), 0) != sizeof(said.hello.nonce) ||
        !sends(fd, &said.hello, sizeof(said.hello)) || !receives(fd, &challenge, sizeof(challenge)))
        return HANDSHAKE_CUT;
    memcpy(said.nonce, challenge.nonce, sizeof(said.nonce));
    if (!is_signed(&challenge.proof, &self->key, 'L', &said))
        return HANDSHAKE_STRANGER;
    struct digest proof = sign(&self->key, 'D', &said, sizeof(said));
    return sends(fd, &proof, sizeof(proof)) ? HANDSHAKE_DONE : HANDSHAKE_CUT;
}

enum handshake handshake_accept(int fd, const struct peer_identity *self, struct peer_hello *hello)
{
    struct transcript said = { .listener = self->own };
    struct challenge challenge;
    struct digest proof;
    if (!receives(fd, &said.hello, sizeof(said.hello)) ||
        getrandom(said.nonce, sizeof(said.nonce), 0) != sizeof(said.nonce))
        return HANDSHAKE_CUT;
    if (said.hello.version != VERSION)
        return HANDSHAKE_STRANGER;
    memcpy(challenge.nonce, said.nonce, sizeof(said.nonce));
    challenge.proof = sign(&self->key, 'L', &said, sizeof(said));
    if (!sends(fd, &challenge, sizeof(challenge)) || !receives(fd, &proof, sizeof(proof)))
        return HANDSHAKE_CUT;
    *hello = said.hello;
    return is_signed(&proof, &self->key, 'D', &said) ? HANDSHAKE_DONE : HANDSHAKE_STRANGER;
}

replica_name name_of_replica(const struct digest *key, const struct peer_address *address)
{
    struct digest sum = sign(key, 'N', address, sizeof(*address));
    replica_name name = 0;
    for (size_t i = 0; i < sizeof(name); i++)
        name = name << 8 | sum.bytes[i];
    return name ? name : 1;
}
